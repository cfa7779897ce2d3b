// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/framing.h"
#include "formats/trace.h"

#include <memtrace/encode.h>

#define PROVIDER_ID 1
/* The place in the string table of "process", the argument that gives a thread's pid. */
#define PROCESS_ARG_REF 2
#define MAX_OBJECT_NAME_BYTES 64
#define MAX_EMBEDDED_BYTES 32000 /* in one blob */

static void put_word(struct trace_writer *writer, u64 word)
{
	*writer->next = word;
	writer->next++;
}

static void put_bytes(struct trace_writer *writer, const void *bytes, size_t size)
{
	writer->next = fxt_put_bytes(writer->next, bytes, size);
}

/* Records are summed in long runs, which is quicker than one at a time. */
static void sum_records(struct trace_writer *writer)
{
	checksum_add(&writer->sum, writer->unsummed, writer->next);
	writer->unsummed = writer->next;
}

/* For those since sum_records(), if they are neither our events nor threads. */
static void leave_out_of_sum(struct trace_writer *writer)
{
	writer->unsummed = writer->next;
}

static void put_string(struct trace_writer *writer, u64 ref, const char *text)
{
	size_t size = strlen(text);
	u64 header = fxt_header(FXT_STRING, 1 + fxt_padded_words(size));

	header |= fxt_in_bits(ref, FXT_STRING_INDEX_BITS);
	header |= fxt_in_bits(size, FXT_STRING_SIZE_BITS);
	put_word(writer, header);
	put_bytes(writer, text, size);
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

static void put_provider(struct trace_writer *writer)
{
	size_t size = strlen(PROVIDER_NAME);
	u64 header = fxt_header(FXT_METADATA, 1 + fxt_padded_words(size));

	header |= fxt_in_bits(FXT_PROVIDER_INFO, FXT_METADATA_TYPE_BITS);
	header |= fxt_in_bits(PROVIDER_ID, FXT_PROVIDER_ID_BITS);
	header |= fxt_in_bits(size, FXT_PROVIDER_NAME_SIZE_BITS);
	put_word(writer, header);
	put_bytes(writer, PROVIDER_NAME, size);
}

static void put_preamble(struct trace_writer *writer)
{
	const u64 ticks_per_second = SECOND;
	enum mt_type type;

	put_word(writer, FXT_MAGIC);
	put_provider(writer);
	put_word(writer, fxt_header(FXT_INITIALIZATION, FXT_INITIALIZATION_WORDS));
	put_word(writer, ticks_per_second);
	put_string(writer, MT_CATEGORY_REF, PROVIDER_NAME);
	put_string(writer, PROCESS_ARG_REF, "process");
	for (type = MT_MALLOC; type < MT_NR_TYPES; type++)
		put_names(writer, type);
	leave_out_of_sum(writer);
}

/* For timeline viewers, which take the names of processes and threads from these. */
static void put_kernel_object(struct trace_writer *writer, enum fxt_object_type type,
			      const struct mt_event *event)
{
	size_t name_size = text_cut(event->text[MT_TEXT_NAME], MAX_OBJECT_NAME_BYTES).size;
	bool is_thread = type == FXT_OBJECT_THREAD;
	u64 *header = writer->next;

	put_word(writer, fxt_in_bits(type, FXT_KERNEL_OBJECT_TYPE_BITS));
	put_word(writer, is_thread ? event->tid : event->pid);
	if (name_size) {
		*header |= fxt_in_bits(FXT_INLINE_STRING | name_size, FXT_OBJECT_NAME_BITS);
		put_bytes(writer, event->text[MT_TEXT_NAME].data, name_size);
	}
	if (is_thread) {
		*header |= fxt_in_bits(1, FXT_OBJECT_NR_ARGS_BITS);
		writer->next =
			fxt_put_number(writer->next, FXT_ARG_KOID, PROCESS_ARG_REF, event->pid);
	}
	*header |= fxt_header(FXT_KERNEL_OBJECT, writer->next - header);
}

static void put_thread(struct trace_writer *writer, unsigned int ref, struct fxt_thread thread)
{
	u64 *record = writer->next;

	record[0] = fxt_header(FXT_THREAD, FXT_THREAD_WORDS) |
		    fxt_in_bits(ref, FXT_THREAD_INDEX_BITS);
	record[1] = thread.pid;
	record[2] = thread.tid;
	writer->next += FXT_THREAD_WORDS;
	writer->threads[ref] = thread;
}

static bool is_thread_of(const struct fxt_thread *thread, const struct mt_event *event)
{
	return thread->pid == event->pid && thread->tid == event->tid;
}

/* Each tid has one place in the thread table, and takes it over from any other. 0 is no place. */
static unsigned int place_thread(struct trace_writer *writer, const struct mt_event *event)
{
	unsigned int ref = 1 + event->tid % (FXT_NR_THREADS - 1);

	if (!event->tid || mt_layouts[event->type].form == MT_BLOB)
		return FXT_INLINE_THREAD;
	if (unlikely(!is_thread_of(&writer->threads[ref], event)))
		put_thread(writer, ref, (struct fxt_thread){ event->pid, event->tid });
	return ref;
}

static void put_checksum(struct trace_writer *writer)
{
	struct mt_event event = { .type = MT_CHECKSUM, .time = writer->time };

	sum_records(writer);
	event.arg.checksum.sum = checksum_take(&writer->sum);
	writer->next = mt_encode(writer->next, &event, FXT_INLINE_THREAD);
}

static int write_buffer(struct trace_writer *writer)
{
	size_t size = (writer->next - writer->buffer) * sizeof(u64);

	writer->next = writer->buffer;
	writer->unsummed = writer->buffer;
	return output_write(writer->output, writer->buffer, size);
}

mt_out_of_line int write_full_buffer(struct trace_writer *writer)
{
	put_checksum(writer);
	return write_buffer(writer);
}

mt_inline int put_event(struct trace_writer *writer, const struct mt_event *event)
{
	if (!is_thread_of(&writer->threads[writer->thread_ref], event))
		writer->thread_ref = place_thread(writer, event);
	writer->time = event->time;
	writer->next = mt_encode(writer->next, event, writer->thread_ref);
	if (likely(writer->next < writer->buffer + TRACE_BUFFER_WORDS))
		return 0;
	return write_full_buffer(writer);
}

static int put_with_names(struct trace_writer *writer, const struct mt_event *event)
{
	if (names_thread(event->type)) {
		sum_records(writer);
		if (event->pid == event->tid)
			put_kernel_object(writer, FXT_OBJECT_PROCESS, event);
		put_kernel_object(writer, FXT_OBJECT_THREAD, event);
		leave_out_of_sum(writer);
	}
	return put_event(writer, event);
}

/* FXT's strings are UTF-8, where a name, a path or a command may be any bytes. */
static int put_with_strings(struct trace_writer *writer, struct mt_event event)
{
	char *strings[MT_MAX_TEXTS] = {};
	unsigned int i;
	int result;

	for (i = 0; i < mt_layouts[event.type].nr_texts; i++) {
		strings[i] = valid_utf8(event.text[i]);
		event.text[i] = clipped(strings[i]);
	}
	result = put_with_names(writer, &event);
	for (i = 0; i < MT_MAX_TEXTS; i++)
		free(strings[i]);
	return result;
}

static int put_rare(struct trace_writer *writer, const struct mt_event *event)
{
	if (event->type == MT_END || event->type == MT_CHECKSUM)
		return 0;
	/* Without exact times, a trace stays small however it is compressed. */
	if (event->type == MT_TRACE && event->arg.trace.flags & MT_TRACE_COARSE)
		output_prefer_speed(writer->output);
	if (mt_layouts[event->type].form == MT_BLOB)
		return put_event(writer, event);
	return put_with_strings(writer, *event);
}

mt_out_of_line int put_other(struct trace_writer *writer, const struct mt_event *event)
{
	if (unlikely(!has_stack(event->type)))
		return put_rare(writer, event);
	writer->events++;
	if (unlikely(event->type == MT_FAILED))
		return put_rare(writer, event);
	return put_event(writer, event);
}

/* For these two types, the compiler leaves no call and no look at a layout in put_event(). */
static int put(struct sink *sink, const struct mt_event *event)
{
	struct trace_writer *writer = container_of(sink, struct trace_writer, sink);

	if (event->type != MT_MALLOC && event->type != MT_FREE)
		return put_other(writer, event);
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
	if (write_buffer(writer))
		return -1;
	return output_flush(writer->output);
}

int trace_writer_embed(struct trace_writer *writer, struct mt_text bytes)
{
	size_t at, size;

	sum_records(writer);
	for (at = 0; at < bytes.size; at += size) {
		size = min(bytes.size - at, MAX_EMBEDDED_BYTES);
		put_word(writer, fxt_blob_header(FXT_BLOB_PERFETTO, MT_CATEGORY_REF, size));
		put_bytes(writer, (const u8 *)bytes.data + at, size);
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
