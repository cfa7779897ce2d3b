/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Records within records, so that a trace can be small and still be FXT. A run of records is one
 * zstd frame, whose bytes are divided among as many packed records as they need.
 */
#ifndef FORMATS_PACKED_H
#define FORMATS_PACKED_H

#include "base/decode.h"

/* Released readers refuse a run or a frame of more. zstd adds less than a part in 128. */
#define MAX_RUN_WORDS (64UL << 10)
#define MAX_RUN_BYTES (MAX_RUN_WORDS * sizeof(u64))
#define MAX_FRAME_BYTES (MAX_RUN_BYTES + MAX_RUN_BYTES / 128)

/* zstd's levels. On a compiler's trace, the second saves a fifth and takes over three times as long. */
enum packing { PACK_QUICKLY = 1, PACK_TIGHTLY = 6 };

/* A sink that packs all but the trace record, and sends the result to @next. */
struct sink *packer_create(struct sink *next, enum packing packing);
/* Send what it holds back, and free it. */
int packer_finish(struct sink *packer);

/* Zeroed is empty. */
struct unpacker {
	size_t frame_size;
	size_t next_word, nr_words;
	u64 nr_newer; /* records of types that this version does not know */
	u8 frame[MAX_FRAME_BYTES];
	u64 words[MAX_RUN_WORDS];
};

/* Take a packed record, once all earlier events have been taken out. Returns what is wrong, or NULL. */
const char *unpacker_add(struct unpacker *unpacker, const struct mt_event *packed);
/* Returns false if there is none. Its texts last until the next unpacker_add(). */
bool unpacker_next(struct unpacker *unpacker, struct mt_event *event);

static inline bool unpacker_has_more(const struct unpacker *unpacker)
{
	return unpacker->next_word < unpacker->nr_words;
}

/* A packed record, or the notice that is only for readers that do not know those. */
static inline bool is_packing(const struct mt_event *event)
{
	return event->type == MT_PACKED ||
	       (event->type == MT_NOTICE && event->arg.notice.unless_unpacked);
}

#endif
