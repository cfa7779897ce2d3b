// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/trace.h"

#define PROVIDER_ID 1
#define PROCESS_ARG_REF 2
#define EMBEDDED_BYTES 32000

static void put_string(struct trace_writer *writer, u64 ref, const char *text)
{
	u64 size = strlen(text);

	*writer->next = fxt_header(FXT_STRING, 1 + fxt_padded_words(size)) | ref << 16 | size << 32;
	writer->next = fxt_put_bytes(writer->next + 1, text, size);
}

static void put_names(struct trace_writer *writer, enum mt_type type)
{
	const struct mt_layout *layout = &mt_layouts[type];
	unsigned int i;

	put_string(writer, mt_name_ref(type), layout->name);
	if (layout->form == MT_BLOB)
		return;
	for (i = 0; i < layout->nr_args; i++)
		put_string(writer, mt_arg_ref(type, i), layout->args[i]);
	for (i = 0; i < layout->nr_texts; i++)
		put_string(writer, mt_text_ref(type, i), layout->texts[i]);
}

static void put_preamble(struct trace_writer *writer)
{
	static const char provider[] = "memtrace";
	const u64 size = sizeof(provider) - 1;
	enum mt_type type;

	*writer->next++ = FXT_MAGIC;
	*writer->next++ = fxt_header(FXT_METADATA, 1 + fxt_padded_words(size)) |
			  FXT_PROVIDER_INFO << 16 | PROVIDER_ID << 20 | size << 52;
	writer->next = fxt_put_bytes(writer->next, provider, size);
	*writer->next++ = fxt_header(FXT_INITIALIZATION, 2);
	*writer->next++ = SECOND;
	put_string(writer, MT_CATEGORY_REF, provider);
	put_string(writer, PROCESS_ARG_REF, "process");
	for (type = MT_MALLOC; type < MT_NR_TYPES; type++)
		put_names(writer, type);
}

/* For timeline viewers, which take the names of processes and threads from these. */
static void put_kernel_object(struct trace_writer *writer, enum fxt_object_type type,
			      const struct mt_event *event)
{
	struct mt_text name = { event->text[0].data, min(event->text[0].size, 64) };
	bool thread = type == FXT_OBJECT_THREAD;
	u64 *record = writer->next;

	record[1] = thread ? event->tid : event->pid;
	writer->next = fxt_put_bytes(record + 2, name.data, name.size);
	if (thread)
		writer->next =
			fxt_put_number(writer->next, FXT_ARG_KOID, PROCESS_ARG_REF, event->pid);
	record[0] = fxt_header(FXT_KERNEL_OBJECT, writer->next - record) | type << 16 |
		    (name.size ? FXT_INLINE_STRING | name.size : 0) << 24 | (u64)thread << 40;
}

mt_inline unsigned int thread_ref(struct trace_writer *writer, const struct mt_event *event)
{
	unsigned int ref = 1 + event->tid % (FXT_NR_THREADS - 1);
	struct fxt_thread *thread = &writer->threads[ref];

	if (unlikely(!event->tid || mt_layouts[event->type].form == MT_BLOB))
		return FXT_INLINE_THREAD;
	if (unlikely(thread->tid != event->tid || thread->pid != event->pid)) {
		*thread = (struct fxt_thread){ event->pid, event->tid };
		writer->next[0] = fxt_header(FXT_THREAD, 3) | ref << 16;
		writer->next[1] = event->pid;
		writer->next[2] = event->tid;
		checksum_add(&writer->sum, writer->next, writer->next + 3);
		writer->next += 3;
	}
	return ref;
}

static void put_checksum(struct trace_writer *writer)
{
	struct mt_event event = { .type = MT_CHECKSUM, .time = writer->time };

	event.arg.checksum.sum = checksum_take(&writer->sum);
	writer->next = mt_encode(writer->next, &event, FXT_INLINE_THREAD);
}

static int write_buffer(struct trace_writer *writer)
{
	size_t size = (writer->next - writer->buffer) * sizeof(u64);

	writer->next = writer->buffer;
	return output_write(writer->output, writer->buffer, size);
}

mt_out_of_line int write_full_buffer(struct trace_writer *writer)
{
	put_checksum(writer);
	return write_buffer(writer);
}

mt_inline int put_event(struct trace_writer *writer, const struct mt_event *event)
{
	unsigned int thread = thread_ref(writer, event);
	u64 *record = writer->next;

	writer->next = mt_encode(record, event, thread);
	writer->time = event->time;
	checksum_add(&writer->sum, record, writer->next);
	return likely(writer->next < writer->buffer + TRACE_BUFFER_WORDS) ?
		       0 :
		       write_full_buffer(writer);
}

mt_out_of_line int put_rare(struct trace_writer *writer, const struct mt_event *event)
{
	if (event->type == MT_END || event->type == MT_CHECKSUM)
		return 0;
	if (event->type >= MT_FORK && event->type <= MT_NAME && event->type != MT_EXIT) {
		if (event->pid == event->tid)
			put_kernel_object(writer, FXT_OBJECT_PROCESS, event);
		put_kernel_object(writer, FXT_OBJECT_THREAD, event);
	}
	return put_event(writer, event);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct trace_writer *writer = container_of(sink, struct trace_writer, sink);

	if (unlikely(!has_stack(event->type)))
		return put_rare(writer, event);
	writer->events++;
	return put_event(writer, event);
}

struct trace_writer *trace_writer_create(struct output *output)
{
	struct trace_writer *writer = zalloc(sizeof(*writer));

	writer->sink.put = put;
	writer->output = output;
	writer->next = writer->buffer;
	put_preamble(writer);
	return writer;
}

int trace_writer_flush(struct trace_writer *writer)
{
	if (writer->next != writer->buffer)
		put_checksum(writer);
	return write_buffer(writer) ?: output_flush(writer->output);
}

int trace_writer_embed(struct trace_writer *writer, struct mt_text bytes)
{
	size_t at, size;

	for (at = 0; at < bytes.size; at += size) {
		size = min(bytes.size - at, EMBEDDED_BYTES);
		*writer->next = fxt_blob_header(FXT_BLOB_PERFETTO, MT_CATEGORY_REF, size);
		writer->next = fxt_put_bytes(writer->next + 1, (const u8 *)bytes.data + at, size);
		if (write_buffer(writer))
			return -1;
	}
	return 0;
}

int trace_writer_finish(struct trace_writer *writer, u64 time)
{
	struct mt_event end = { .type = MT_END, .time = max(time, writer->time) };

	put_checksum(writer);
	writer->next = mt_encode(writer->next, &end, FXT_INLINE_THREAD);
	return write_buffer(writer);
}
