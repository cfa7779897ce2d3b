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

enum fxt_next { FXT_FAILED = -1, FXT_GOT, FXT_ENDED, FXT_CUT };

/* Fail, saying what the input seems to be, unless it is FXT. */
int fxt_expect(struct input *input);

/* Report damage. */
int fxt_damaged(const struct input *input, u64 offset, const char *problem);

enum fxt_next fxt_next_slowly(struct input *input, struct fxt_record *record);

/* @record starts zeroed, and is passed back unchanged each time. */
static inline enum fxt_next fxt_next(struct input *input, struct fxt_record *record)
{
	const u64 *words = (const u64 *)input->data;
	size_t count;

	if (unlikely(input->size < FXT_MAX_BYTES || record->size != record->count))
		return fxt_next_slowly(input, record);
	count = fxt_words(*words);
	if (unlikely(!count || fxt_type(*words) == FXT_LARGE))
		return fxt_next_slowly(input, record);
	*record = (struct fxt_record){ words, count, count, input->offset };
	input_skip(input, count * sizeof(u64));
	return FXT_GOT;
}

#endif
