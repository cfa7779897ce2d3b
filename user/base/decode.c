// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/decode.h"

mt_inline enum decoded start_event(struct mt_event *event, unsigned int name_ref, bool blob)
{
	unsigned int type = name_ref / MT_REFS_PER_TYPE;

	if (!type || name_ref % MT_REFS_PER_TYPE || name_ref & FXT_INLINE_STRING)
		return DECODED_FOREIGN;
	if (type >= MT_NR_TYPES)
		return DECODED_NEWER;
	if (blob != (mt_layouts[type].form == MT_BLOB))
		return DECODED_DAMAGED;
	event->type = type;
	event->arg = (union mt_args){};
	if (unlikely(mt_layouts[type].nr_texts))
		memset(event->text, 0, sizeof(event->text));
	return DECODED_EVENT;
}

static bool decode_text(const u64 *arg, unsigned int position, struct mt_event *event)
{
	unsigned int ref = fxt_bits(*arg, 32, 47), size = ref & ~FXT_INLINE_STRING;

	if (fxt_type(*arg) != FXT_ARG_STRING || (ref && !(ref & FXT_INLINE_STRING)) ||
	    1 + fxt_padded_words(size) > fxt_words(*arg))
		return false;
	event->text[position] = (struct mt_text){ arg + 1, size };
	return true;
}

/* Arguments that this version does not know are passed over. */
mt_out_of_line bool decode_args(const u64 *arg, const u64 *end, unsigned int count,
				struct mt_event *event)
{
	unsigned int first = mt_arg_ref(event->type, 0);

	for (; count; count--, arg += fxt_words(*arg)) {
		unsigned int position;

		if (arg == end || fxt_words(*arg) - 1 >= (size_t)(end - arg))
			return false;
		position = fxt_bits(*arg, 16, 31) - first;
		if (likely(position < MT_MAX_ARGS)) {
			if (fxt_words(*arg) < 2)
				return false;
			event->arg.word[position] = arg[1];
		} else if (position - MT_MAX_ARGS < mt_layouts[event->type].nr_texts &&
			   !decode_text(arg, position - MT_MAX_ARGS, event)) {
			return false;
		}
	}
	return true;
}

/* Nearly every record has only numbers, which take two words each. */
mt_inline bool decode_numbers(const u64 *arg, const u64 *end, unsigned int count,
			      struct mt_event *event)
{
	u64 position, first = mt_arg_ref(event->type, 0);

	if (end - arg != 2 * count)
		return false;
	for (; arg < end; arg += 2) {
		position = (*arg >> 16) - first;
		if (fxt_words(*arg) != 2 || position >= MT_MAX_ARGS)
			return false;
		event->arg.word[position] = arg[1];
	}
	return true;
}

static enum decoded decode_event(const u64 *record, const struct fxt_thread *threads,
				 struct mt_event *event)
{
	const u64 *args = record + 2, *end = record + fxt_words(*record);
	unsigned int thread = fxt_bits(*record, 24, 31);
	enum decoded result;

	if (fxt_bits(*record, 32, 47) != MT_CATEGORY_REF)
		return DECODED_FOREIGN;
	result = start_event(event, fxt_bits(*record, 48, 63), false);
	if (result != DECODED_EVENT)
		return result;
	if (fxt_words(*record) < (thread == FXT_INLINE_THREAD ? 4 : 2))
		return DECODED_DAMAGED;
	event->time = record[1];
	if (thread == FXT_INLINE_THREAD) {
		event->pid = *args++;
		event->tid = *args++;
	} else if (threads) {
		event->pid = threads[thread].pid;
		event->tid = threads[thread].tid;
	} else {
		return DECODED_DAMAGED;
	}
	if (likely(decode_numbers(args, end, fxt_bits(*record, 20, 23), event)))
		return DECODED_EVENT;
	return decode_args(args, end, fxt_bits(*record, 20, 23), event) ? DECODED_EVENT :
									  DECODED_DAMAGED;
}

mt_out_of_line enum decoded decode_blob(const u64 *record, struct mt_event *event)
{
	size_t at = 4, nr_args, size, words = fxt_words(*record);
	enum decoded result;
	unsigned int i;

	if (fxt_bits(*record, 48, 55) != FXT_BLOB_RAW)
		return DECODED_FOREIGN;
	result = start_event(event, fxt_bits(*record, 16, 31), true);
	if (result != DECODED_EVENT)
		return result;
	if (words < at || fxt_bits(record[3], 0, 15) > words - at)
		return DECODED_DAMAGED;
	event->time = record[1];
	event->pid = record[2];
	event->tid = record[2] >> 32;
	nr_args = fxt_bits(record[3], 0, 15);
	memcpy(event->arg.word, record + at, min(nr_args, MT_MAX_ARGS) * sizeof(u64));
	at += nr_args;
	for (i = 0; i < mt_layouts[event->type].nr_texts; i++) {
		size = (u16)(record[3] >> (16 * (i + 1)));
		if (fxt_padded_words(size) > words - at)
			return DECODED_DAMAGED;
		event->text[i] = (struct mt_text){ record + at, size };
		at += fxt_padded_words(size);
	}
	return DECODED_EVENT;
}

enum decoded decode_record(const u64 *record, const struct fxt_thread *threads,
			   struct mt_event *event)
{
	if (likely(fxt_type(*record) == FXT_EVENT))
		return decode_event(record, threads, event);
	return fxt_type(*record) == FXT_BLOB ? decode_blob(record, event) : DECODED_FOREIGN;
}
