// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/decode.h"

/* The bits of a 64-bit argument's header above its name are zero. */
#define NUMBER_NAME_AND_ABOVE_BITS FXT_RANGE(16, 63)

mt_inline enum decoded start_event(struct mt_event *event, unsigned int name_ref, bool is_blob)
{
	unsigned int type = name_ref / MT_REFS_PER_TYPE;

	if (!type || name_ref % MT_REFS_PER_TYPE || name_ref & FXT_INLINE_STRING)
		return DECODED_FOREIGN;
	if (type >= MT_NR_TYPES)
		return DECODED_NEWER;
	if (is_blob != (mt_layouts[type].form == MT_BLOB))
		return DECODED_DAMAGED;
	event->type = type;
	event->arg = (union mt_args){};
	if (unlikely(mt_layouts[type].nr_texts))
		memset(event->text, 0, sizeof(event->text));
	return DECODED_EVENT;
}

/* Our texts are empty or inline, and never in the string table. */
static bool decode_text(const u64 *arg, struct mt_text *text)
{
	unsigned int ref = fxt_bits(*arg, FXT_ARG_STRING_BITS);
	unsigned int size = ref & ~FXT_INLINE_STRING;

	if (fxt_type(*arg) != FXT_ARG_STRING || (ref && !(ref & FXT_INLINE_STRING)))
		return false;
	if (1 + fxt_padded_words(size) > fxt_words(*arg))
		return false;
	*text = (struct mt_text){ arg + 1, size };
	return true;
}

/* An argument that this version does not know is passed over. */
static bool decode_arg(const u64 *arg, struct mt_event *event)
{
	unsigned int name_ref = fxt_bits(*arg, FXT_ARG_NAME_BITS);
	unsigned int number_position = name_ref - mt_arg_ref(event->type, 0);
	unsigned int text_position = name_ref - mt_text_ref(event->type, 0);

	if (likely(number_position < MT_MAX_ARGS)) {
		if (fxt_words(*arg) < FXT_NUMBER_WORDS)
			return false;
		event->arg.word[number_position] = arg[1];
	} else if (text_position < mt_layouts[event->type].nr_texts) {
		return decode_text(arg, &event->text[text_position]);
	}
	return true;
}

mt_out_of_line bool decode_args(const u64 *arg, const u64 *end, unsigned int count,
				struct mt_event *event)
{
	for (; count; count--) {
		if (arg == end || !fxt_fits(arg, end))
			return false;
		if (!decode_arg(arg, event))
			return false;
		arg += fxt_words(*arg);
	}
	return true;
}

/* The quick way, for most calls. Returns false unless all the arguments are numbers. */
mt_inline bool decode_numbers(const u64 *arg, const u64 *end, unsigned int count,
			      struct mt_event *event)
{
	u64 first_ref = mt_arg_ref(event->type, 0);

	if (end - arg != FXT_NUMBER_WORDS * count)
		return false;
	for (; arg < end; arg += FXT_NUMBER_WORDS) {
		u64 position = fxt_bits(*arg, NUMBER_NAME_AND_ABOVE_BITS) - first_ref;

		if (fxt_words(*arg) != FXT_NUMBER_WORDS || position >= MT_MAX_ARGS)
			return false;
		event->arg.word[position] = arg[1];
	}
	return true;
}

static enum decoded decode_event(const u64 *record, const struct fxt_thread *threads,
				 struct mt_event *event)
{
	const u64 *args = record + EVENT_HEAD_WORDS, *end = record + fxt_words(*record);
	unsigned int nr_args, thread = fxt_bits(*record, FXT_EVENT_THREAD_BITS);
	enum decoded result;

	if (fxt_bits(*record, FXT_EVENT_CATEGORY_BITS) != MT_CATEGORY_REF)
		return DECODED_FOREIGN;
	result = start_event(event, fxt_bits(*record, FXT_EVENT_NAME_BITS), false);
	if (result != DECODED_EVENT)
		return result;

	if (thread == FXT_INLINE_THREAD) {
		if (fxt_words(*record) < EVENT_HEAD_WORDS + INLINE_THREAD_WORDS)
			return DECODED_DAMAGED;
		event->pid = args[0];
		event->tid = args[1];
		args += INLINE_THREAD_WORDS;
	} else {
		if (fxt_words(*record) < EVENT_HEAD_WORDS || !threads)
			return DECODED_DAMAGED;
		event->pid = threads[thread].pid;
		event->tid = threads[thread].tid;
	}
	event->time = mt_record_time(record);

	nr_args = fxt_bits(*record, FXT_EVENT_NR_ARGS_BITS);
	if (likely(decode_numbers(args, end, nr_args, event)))
		return DECODED_EVENT;
	return decode_args(args, end, nr_args, event) ? DECODED_EVENT : DECODED_DAMAGED;
}

mt_out_of_line enum decoded decode_blob(const u64 *record, struct mt_event *event)
{
	size_t at = MT_BLOB_HEAD_WORDS, words = fxt_words(*record);
	struct mt_blob_head head;
	enum decoded result;
	unsigned int i;

	if (fxt_bits(*record, FXT_BLOB_TYPE_BITS) != FXT_BLOB_RAW)
		return DECODED_FOREIGN;
	result = start_event(event, fxt_bits(*record, FXT_BLOB_NAME_BITS), true);
	if (result != DECODED_EVENT)
		return result;
	if (words < at)
		return DECODED_DAMAGED;
	memcpy(&head, record, sizeof(head));
	event->time = head.time;
	event->pid = head.pid;
	event->tid = head.tid;

	if (head.nr_args > words - at)
		return DECODED_DAMAGED;
	memcpy(event->arg.word, record + at, min(head.nr_args, MT_MAX_ARGS) * sizeof(u64));
	at += head.nr_args;

	for (i = 0; i < mt_layouts[event->type].nr_texts; i++) {
		size_t size = head.text_sizes[i];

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
	if (fxt_type(*record) == FXT_BLOB)
		return decode_blob(record, event);
	return DECODED_FOREIGN;
}
