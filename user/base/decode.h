/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From one FXT record, in a ring or a file, to the event of memtrace/schema.h that it holds. */
#ifndef BASE_DECODE_H
#define BASE_DECODE_H

#include "base/event.h"

#include <memtrace/encode.h>

struct fxt_thread {
	u32 pid, tid;
};

#define FXT_NR_THREADS 256
/* An event begins with its header and its time. An inline thread is a pid and a tid. */
#define EVENT_HEAD_WORDS 2
#define INLINE_THREAD_WORDS 2

/* In a file, a free has no caller. */
#define USUAL_FREE_IN_FILE MT_BIT(heap.address)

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

/* Returns false unless @arg has just the numbers in @present, as the encoder writes them. */
mt_inline bool decode_exact_args(const u64 *arg, enum mt_type type, unsigned int present,
				 struct mt_event *event)
{
	unsigned int i;

	event->arg = (union mt_args){};
#pragma GCC unroll 10
	for (i = 0; i < MT_MAX_ARGS; i++) {
		if (!(present & 1U << i))
			continue;
		if (unlikely(arg[0] != fxt_arg_header(mt_arg_type(type, i), FXT_NUMBER_WORDS,
						      mt_arg_ref(type, i))))
			return false;
		event->arg.word[i] = arg[1];
		arg += FXT_NUMBER_WORDS;
	}
	return true;
}

/*
 * With constants for @type and @present, this is a few comparisons. Returns false for a record of
 * any other shape. Its thread must be in @threads, or inline if that is NULL.
 */
mt_inline bool decode_exact(const u64 *record, const struct fxt_thread *threads, enum mt_type type,
			    unsigned int present, struct mt_event *event)
{
	unsigned int thread = threads ? fxt_bits(*record, FXT_EVENT_THREAD_BITS) :
					FXT_INLINE_THREAD;
	size_t head_words = EVENT_HEAD_WORDS + (threads ? 0 : INLINE_THREAD_WORDS);
	size_t nr_args = __builtin_popcount(present);

	if (*record != fxt_event_header(FXT_INSTANT, head_words + nr_args * FXT_NUMBER_WORDS,
					nr_args, thread, MT_CATEGORY_REF, mt_name_ref(type)))
		return false;
	if (unlikely(threads && thread == FXT_INLINE_THREAD))
		return false;
	event->type = type;
	event->pid = threads ? threads[thread].pid : record[EVENT_HEAD_WORDS];
	event->tid = threads ? threads[thread].tid : record[EVENT_HEAD_WORDS + 1];
	event->time = mt_record_time(record);
	return decode_exact_args(record + head_words, type, present, event);
}

/* As decode_record(), but returns false unless @record is a malloc or a free of the usual shape. */
mt_inline bool decode_usual(const u64 *record, const struct fxt_thread *threads,
			    struct mt_event *event)
{
	unsigned int free_args = threads ? USUAL_FREE_IN_FILE : MT_USUAL_FREE;

	return decode_exact(record, threads, MT_MALLOC, MT_USUAL_MALLOC, event) ||
	       decode_exact(record, threads, MT_FREE, free_args, event);
}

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

#pragma GCC unroll 4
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
