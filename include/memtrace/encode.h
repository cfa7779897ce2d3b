/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* From an event of schema.h to its FXT record. */
#ifndef MEMTRACE_ENCODE_H
#define MEMTRACE_ENCODE_H

#include <memtrace/schema.h>

/* Sets of arguments, with a bit for each. Nearly every malloc and free has only the usual ones. */
#define MT_ALL_ARGS ((1U << MT_MAX_ARGS) - 1)
#define MT_USUAL_MALLOC (MT_BIT(heap.stack) | MT_BIT(heap.address) | MT_BIT(heap.size))
#define MT_USUAL_FREE (MT_BIT(heap.address) | MT_BIT(heap.caller))

mt_inline enum fxt_arg_type mt_arg_type(enum mt_type type, unsigned int position)
{
	return mt_layouts[type].pointers & 1U << position ? FXT_ARG_POINTER : FXT_ARG_UINT64;
}

mt_inline __u64 *mt_encode_blob(__u64 *record, const struct mt_event *event, enum mt_type type)
{
	const struct mt_layout *layout = &mt_layouts[type];
	struct mt_blob_head head = {
		.time = event->time,
		.pid = event->pid,
		.tid = event->tid,
		.nr_args = layout->nr_args,
	};
	__u64 *out = record + MT_BLOB_HEAD_WORDS;
	size_t payload_bytes;
	unsigned int i;

	for (i = 0; i < layout->nr_args; i++)
		*out++ = event->arg.word[i];
	for (i = 0; i < layout->nr_texts && i < MT_MAX_TEXTS; i++) {
		head.text_sizes[i] = event->text[i].size;
		out = fxt_put_bytes(out, event->text[i].data, event->text[i].size);
	}
	payload_bytes = (out - record) * sizeof(*out) - sizeof(head.header);
	head.header = fxt_blob_header(FXT_BLOB_RAW, mt_name_ref(type), payload_bytes);
	memcpy(record, &head, sizeof(head));
	return out;
}

/* It reads only the arguments in @possible, and texts only if those are all. */
mt_inline __u64 *mt_encode_event(__u64 *record, const struct mt_event *event, enum mt_type type,
				 unsigned int possible, unsigned int thread)
{
	const struct mt_layout *layout = &mt_layouts[type];
	bool is_counter = layout->form == MT_COUNTER;
	unsigned int nr_texts = possible == MT_ALL_ARGS ? layout->nr_texts : 0;
	unsigned int i, nr_args = nr_texts;
	__u64 *out = record + 1;

	*out++ = event->time;
	if (thread == FXT_INLINE_THREAD) {
		*out++ = event->pid;
		*out++ = event->tid;
	}
#pragma GCC unroll 10
	for (i = 0; i < layout->nr_args; i++) {
		unsigned int bit = 1U << i;

		if (!(possible & bit) || (!(layout->always & bit) && !event->arg.word[i]))
			continue;
		out = fxt_put_number(out, mt_arg_type(type, i), mt_arg_ref(type, i),
				     event->arg.word[i]);
		nr_args++;
	}
	for (i = 0; i < nr_texts; i++)
		out = fxt_put_string(out, mt_text_ref(type, i), event->text[i].data,
				     event->text[i].size);
	if (is_counter)
		*out++ = 0; /* its id */
	record[0] = fxt_event_header(is_counter ? FXT_COUNTER : FXT_INSTANT, out - record, nr_args,
				     thread, MT_CATEGORY_REF, mt_name_ref(type));
	return out;
}

/* An upper bound of what mt_encode() writes, which the caller keeps within FXT_MAX_BYTES. */
mt_inline size_t mt_encoded_bound(const struct mt_event *event)
{
	size_t size = MT_FIXED_BYTES;
	unsigned int i;

	for (i = 0; i < mt_layouts[event->type].nr_texts; i++)
		size += event->text[i].size;
	return size;
}

mt_out_of_line __u64 *mt_encode_any(__u64 *record, const struct mt_event *event,
				    unsigned int thread)
{
	if (mt_layouts[event->type].form == MT_BLOB)
		return mt_encode_blob(record, event, event->type);
	return mt_encode_event(record, event, event->type, MT_ALL_ARGS, thread);
}

/* Whether @event is of @type, and has no argument beyond @possible. */
mt_inline bool mt_has_only(const struct mt_event *event, enum mt_type type, unsigned int possible)
{
	__u64 others = 0;
	unsigned int i;

	if (event->type != type)
		return false;
#pragma GCC unroll 10
	for (i = 0; i < mt_layouts[type].nr_args; i++)
		if (!(possible & 1U << i))
			others |= event->arg.word[i];
	return !others;
}

/* Write @event at @record and return its end. @thread is an FXT thread reference. */
mt_inline __u64 *mt_encode(__u64 *record, const struct mt_event *event, unsigned int thread)
{
	/* With a constant type, the compiler reduces the encoder to a few stores. */
	if (mt_has_only(event, MT_MALLOC, MT_USUAL_MALLOC))
		return mt_encode_event(record, event, MT_MALLOC, MT_USUAL_MALLOC, thread);
	if (mt_has_only(event, MT_FREE, MT_USUAL_FREE))
		return mt_encode_event(record, event, MT_FREE, MT_USUAL_FREE, thread);
	if (event->type == MT_MMAP)
		return mt_encode_event(record, event, MT_MMAP, MT_ALL_ARGS, thread);
	if (event->type == MT_MUNMAP)
		return mt_encode_event(record, event, MT_MUNMAP, MT_ALL_ARGS, thread);
	return mt_encode_any(record, event, thread);
}

#endif
