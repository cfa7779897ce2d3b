// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/packed.h"

#include <memtrace/encode.h>
#include <zstd.h>

#define TOO_OLD "its totals are in packed records, which this fxtread cannot read; upgrade fxtread"

struct packer {
	struct sink sink, *next;
	ZSTD_CCtx *zstd;
	size_t nr_words;
	u64 words[MAX_RUN_WORDS];
	u8 frame[MAX_FRAME_BYTES];
};

_Static_assert(ZSTD_COMPRESSBOUND(MAX_RUN_BYTES) <= MAX_FRAME_BYTES, "every run must fit");

/* The packed records have the time of the run's first, so that times are in order for any reader. */
static int put_frame(struct packer *packer, size_t size)
{
	struct mt_event event = { .type = MT_PACKED, .time = mt_record_time(packer->words) };
	struct mt_text *piece = &event.text[MT_TEXT_PACKED_BYTES];
	size_t at;

	for (at = 0; at < size; at += piece->size) {
		*piece = (struct mt_text){ packer->frame + at, min(size - at, MAX_TEXT_BYTES) };
		event.arg.packed.is_last = at + piece->size == size;
		if (sink_put(packer->next, &event))
			return -1;
	}
	return 0;
}

static int end_run(struct packer *packer)
{
	size_t size;

	if (!packer->nr_words)
		return 0;
	size = ZSTD_compress2(packer->zstd, packer->frame, sizeof(packer->frame), packer->words,
			      packer->nr_words * sizeof(u64));
	if (ZSTD_isError(size))
		out_of_memory();
	packer->nr_words = 0;
	return put_frame(packer, size);
}

/* A reader that skips packed records would otherwise report an empty heap, and pass any budget. */
static int put_start(struct packer *packer, const struct mt_event *start)
{
	struct mt_event notice = { .type = MT_NOTICE, .time = start->time };

	notice.arg.notice.incomplete = true;
	notice.arg.notice.unless_unpacked = true;
	notice.text[MT_TEXT_NOTICE] = text_of(TOO_OLD);
	return sink_put(packer->next, start) ?: sink_put(packer->next, &notice);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct packer *packer = container_of(sink, struct packer, sink);
	size_t room = (MAX_RUN_WORDS - packer->nr_words) * sizeof(u64);
	u64 *end;

	if (event->type == MT_TRACE)
		return put_start(packer, event);
	if (mt_encoded_bound(event) > room && end_run(packer))
		return -1;
	end = mt_encode(packer->words + packer->nr_words, event, FXT_INLINE_THREAD);
	packer->nr_words = end - packer->words;
	return 0;
}

struct sink *packer_create(struct sink *next, enum packing packing)
{
	struct packer *packer = zalloc(sizeof(*packer));

	packer->sink.put = put;
	packer->next = next;
	packer->zstd = must(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, packing);
	ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
	return &packer->sink;
}

int packer_finish(struct sink *sink)
{
	struct packer *packer = container_of(sink, struct packer, sink);
	int result = end_run(packer);

	ZSTD_freeCCtx(packer->zstd);
	free(packer);
	return result;
}
