/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splitting any FXT file into its records. */
#ifndef FORMATS_FRAMING_H
#define FORMATS_FRAMING_H

#include "formats/input.h"

#include <memtrace/fxt.h>

struct fxt_record {
	const u64 *words; /* valid until the next record is asked for */
	size_t count; /* of @words, which for a large record may be only its start */
	u64 size; /* of the whole record, in words */
	u64 offset;
};

enum fxt_next {
	FXT_FAILED = -1, /* the reason has been reported */
	FXT_GOT,
	FXT_ENDED,
	FXT_CUT, /* the input ends within a record or a compressed frame */
};

/* The provider of our own records, and their category. */
#define PROVIDER_NAME "memtrace"

/* Fail, saying what the input seems to be, unless it is FXT. */
int fxt_expect(struct input *input);

/* Report damage, with how to use the bytes before it. Returns -1. */
int fxt_damaged(const struct input *input, u64 offset, const char *problem);

/* For fxt_next(): large records, damage, and the end of the bytes that have been read. */
enum fxt_next fxt_next_slowly(struct input *input, struct fxt_record *record);

/* @record starts zeroed, and is passed back unchanged each time. */
static inline enum fxt_next fxt_next(struct input *input, struct fxt_record *record)
{
	const u64 *words = (const u64 *)input->data;
	size_t count;

	if (unlikely(input->size < sizeof(u64) || record->size != record->count))
		return fxt_next_slowly(input, record);
	count = fxt_words(*words);
	if (unlikely(!count || count * sizeof(u64) > input->size || fxt_type(*words) == FXT_LARGE))
		return fxt_next_slowly(input, record);
	*record = (struct fxt_record){
		.words = words,
		.count = count,
		.size = count,
		.offset = input->offset,
	};
	input_skip(input, count * sizeof(u64));
	return FXT_GOT;
}

#endif
