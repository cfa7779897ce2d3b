/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From one FXT record, in a ring or a file, to the event of memtrace/schema.h that it holds. */
#ifndef BASE_DECODE_H
#define BASE_DECODE_H

#include "base/event.h"

struct fxt_thread {
	u32 pid, tid;
};

#define FXT_NR_THREADS 256

enum decoded {
	DECODED_EVENT,
	DECODED_NEWER, /* ours, but of a type that this version does not know */
	DECODED_FOREIGN,
	DECODED_DAMAGED,
};

/*
 * @record has as many words as its header says. The event's texts point into it.
 * @threads is FXT's thread table, or NULL where every thread must be inline.
 */
enum decoded decode_record(const u64 *record, const struct fxt_thread *threads,
			   struct mt_event *event);

/*
 * Fletcher's sums over the words of our records. It catches damage that leaves
 * the framing whole, at about a cycle a word.
 */
struct checksum {
	u64 low, high;
};

static inline void checksum_add(struct checksum *sum, const u64 *word, const u64 *end)
{
	u64 low = sum->low, high = sum->high;

	for (; word < end; word++) {
		low += *word;
		high += low;
	}
	*sum = (struct checksum){ low, high };
}

static inline bool checksum_is_empty(const struct checksum *sum)
{
	return !sum->low && !sum->high;
}

/* Give the sum so far, and begin a new one. */
static inline u64 checksum_take(struct checksum *sum)
{
	u64 value = mt_hash(mt_hash(0, sum->low), sum->high);

	*sum = (struct checksum){};
	return value;
}

#endif
