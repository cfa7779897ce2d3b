// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/framing.h"
#include "formats/memtrack.h"
#include "formats/memtrack_processes.h"

#include <msgpack.h>

/* How much of an unknown kind's name a message shows. */
#define MAX_KIND_BYTES 40

/* All but TYPE are numbers. */
enum field {
	PID,
	TID,
	TIMESTAMP,
	ADDR,
	TYPE,
	SIZE,
	OLD_ADDR,
	STACK_HASH,
	PARENT_PID,
	MEMBER,
	NR_FIELDS
};

static const char *const keys[NR_FIELDS] = {
	[PID] = "pid",
	[TID] = "tid",
	[TIMESTAMP] = "timestamp",
	[ADDR] = "addr",
	[TYPE] = "type",
	[SIZE] = "size",
	[OLD_ADDR] = "old_addr",
	[STACK_HASH] = "stack_hash",
	[PARENT_PID] = "parent_pid",
	[MEMBER] = "member",
};

/* The kinds that came after memtrack_kinds[], by the event types that they stand for. */
static const char *const process_kinds[] = {
	[MT_FORK] = "Fork",
	[MT_EXEC] = "Exec",
	[MT_EXIT] = "Exit",
	[MT_RSS] = "Rss",
};

/* These change no total. Rmap tells of the same pages as Rss, and the other two are for unwinding. */
static const char *const ignored_kinds[] = { "Rmap", "Mapping", "Stack" };

struct reader {
	struct input *input;
	struct sink *sink;
	bool started, at_end;
	bool has_lifetimes;
	u64 time;
	struct memtrack_processes processes;
	char *first_unknown_kind;
	u64 unknown_kinds, unknown_keys, reallocs_without_old;
};

/* Returns -1 if @word is none of @names, which may have gaps. */
static int index_of(const msgpack_object *word, const char *const *names, int count)
{
	struct mt_text text = { word->via.str.ptr, word->via.str.size };
	int i;

	if (word->type != MSGPACK_OBJECT_STR)
		return -1;
	for (i = 0; i < count; i++)
		if (names[i] && texts_equal(text, text_of(names[i])))
			return i;
	return -1;
}

/* Returns how many keys were not known. A field that is absent stays nil. */
static u64 find_fields(const msgpack_object_map *map, msgpack_object *fields)
{
	u64 unknown = 0;
	u32 i;

	for (i = 0; i < map->size; i++) {
		int field = index_of(&map->ptr[i].key, keys, NR_FIELDS);

		if (field < 0)
			unknown++;
		else
			fields[field] = map->ptr[i].val;
	}
	return unknown;
}

static bool is_required(enum field field, enum mt_type kind)
{
	switch (field) {
	case SIZE:
		return kind == MT_RSS || is_allocation(kind) || is_mapping_call(kind);
	case PARENT_PID:
		return kind == MT_FORK;
	case MEMBER:
		return kind == MT_RSS;
	default:
		return field <= ADDR;
	}
}

static bool is_valid_number(const msgpack_object *value, enum field field, enum mt_type kind)
{
	bool is_32_bits = field == PID || field == TID || field == PARENT_PID || field == MEMBER;

	switch (value->type) {
	case MSGPACK_OBJECT_POSITIVE_INTEGER:
		if (is_32_bits)
			return value->via.u64 <= INT32_MAX;
		return field != TIMESTAMP || value->via.u64 <= MAX_TIME;
	case MSGPACK_OBJECT_NEGATIVE_INTEGER:
		return is_32_bits && value->via.i64 >= INT32_MIN;
	case MSGPACK_OBJECT_NIL:
		return !is_required(field, kind);
	default:
		return false;
	}
}

static bool fields_are_valid(const msgpack_object *fields, enum mt_type kind)
{
	enum field field;

	for (field = PID; field < NR_FIELDS; field++)
		if (field != TYPE && !is_valid_number(&fields[field], field, kind))
			return false;
	return true;
}

static u64 number(const msgpack_object *value)
{
	return value->type == MSGPACK_OBJECT_NIL ? 0 : value->via.u64;
}

static int damaged(const struct reader *reader, const char *problem)
{
	return fxt_damaged(reader->input, reader->input->offset, problem);
}

static int put_start(struct reader *reader)
{
	struct mt_event event = { .type = MT_TRACE, .time = reader->time };

	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.flags = MT_TRACE_HEAP | MT_TRACE_ARTIFACT;
	reader->started = true;
	if (sink_put(reader->sink, &event))
		return -1;
	return put_notice(
		reader->sink, reader->time, false,
		"a memtrack artifact gives no stacks, names, exit statuses or count of losses");
}

static void fill_heap_call(struct reader *reader, const msgpack_object *fields,
			   struct mt_event *event)
{
	event->arg.heap.address = number(&fields[ADDR]);
	if (event->type != MT_FREE)
		event->arg.heap.size = number(&fields[SIZE]);
	if (event->type != MT_REALLOC)
		return;
	event->arg.heap.old = number(&fields[OLD_ADDR]);
	if (fields[OLD_ADDR].type == MSGPACK_OBJECT_NIL)
		reader->reallocs_without_old++;
}

static void fill_mapping_call(struct reader *reader, const msgpack_object *fields,
			      struct mt_event *event)
{
	event->arg.map.address = number(&fields[ADDR]);
	event->arg.map.size = number(&fields[SIZE]);
	if (event->type == MT_BRK)
		memtrack_complete_brk(&reader->processes, event);
}

/* Upstream gives the tid of whichever thread was running, which for a fork is the parent's. */
static void fill_lifetime(struct reader *reader, const msgpack_object *fields,
			  struct mt_event *event)
{
	event->tid = event->pid;
	if (event->type == MT_FORK)
		event->arg.fork.parent = number(&fields[PARENT_PID]);
	if (event->type == MT_EXIT)
		event->arg.exit.status = MT_STATUS_UNKNOWN;
	memtrack_follow_lifetime(&reader->processes, event);
	reader->has_lifetimes = true;
}

static void fill_rss(struct reader *reader, const msgpack_object *fields, struct mt_event *event)
{
	u64 bytes = number(&fields[SIZE]);

	/* Before Linux 6.2, a counter can be below zero for a moment, and is sent unsigned. */
	if (bytes > MAX_ADDRESS)
		bytes = 0;
	event->tid = event->pid;
	memtrack_complete_rss(&reader->processes, event, number(&fields[MEMBER]), bytes);
}

/* Upstream writes a munmap before it knows that the call fails. */
static bool is_failed_munmap(const struct mt_event *event)
{
	if (event->type != MT_MUNMAP)
		return false;
	return event->arg.map.address % MT_SMALLEST_PAGE || !is_within_memory(event);
}

static int put_event(struct reader *reader, const msgpack_object *fields, enum mt_type kind)
{
	struct mt_event event = {
		.type = kind,
		.pid = number(&fields[PID]),
		.tid = number(&fields[TID]),
	};

	/* The file's order is the true one, where threads' times disagree with it. */
	reader->time = max(reader->time, number(&fields[TIMESTAMP]));
	event.time = reader->time;
	if (is_heap_call(kind))
		fill_heap_call(reader, fields, &event);
	else if (is_mapping_call(kind))
		fill_mapping_call(reader, fields, &event);
	else if (kind == MT_RSS)
		fill_rss(reader, fields, &event);
	else
		fill_lifetime(reader, fields, &event);

	if (!reader->started && put_start(reader))
		return -1;
	if (is_failed_munmap(&event))
		return 0;
	if (!is_within_memory(&event))
		return damaged(reader, "an event is larger than memory");
	return sink_put(reader->sink, &event);
}

/* Returns -1 if no event type stands for it. */
static int kind_of(const msgpack_object *name)
{
	int kind = index_of(name, memtrack_kinds, ARRAY_SIZE(memtrack_kinds));

	return kind >= 0 ? kind : index_of(name, process_kinds, ARRAY_SIZE(process_kinds));
}

static void count_unknown_kind(struct reader *reader, const msgpack_object *name)
{
	struct mt_text text = { name->via.str.ptr, min(name->via.str.size, MAX_KIND_BYTES) };

	if (!reader->unknown_kinds)
		reader->first_unknown_kind = printable(text);
	reader->unknown_kinds++;
}

static int take_object(struct reader *reader, const msgpack_object *object)
{
	msgpack_object fields[NR_FIELDS] = {};
	u64 unknown_keys = 0;
	int kind;

	if (object->type == MSGPACK_OBJECT_MAP)
		unknown_keys = find_fields(&object->via.map, fields);
	if (fields[TYPE].type != MSGPACK_OBJECT_STR)
		return damaged(reader, "an event is not a map with a type");
	kind = kind_of(&fields[TYPE]);
	if (kind < 0) {
		if (index_of(&fields[TYPE], ignored_kinds, ARRAY_SIZE(ignored_kinds)) < 0)
			count_unknown_kind(reader, &fields[TYPE]);
		return 0;
	}
	if (!fields_are_valid(fields, kind))
		return damaged(reader, "an event lacks a field, or has one that is out of range");
	if (kind == MT_RSS && number(&fields[MEMBER]) >= NR_RSS_MEMBERS) {
		count_unknown_kind(reader, &fields[TYPE]);
		return 0;
	}
	reader->unknown_keys += unknown_keys;
	return put_event(reader, fields, kind);
}

/* An event is parsed anew after each read, so the bytes in view are doubled each time. */
static int read_more(struct reader *reader)
{
	struct input *input = reader->input;
	size_t had = input->size;

	if (input_fill(input, min(2 * had + 1, INPUT_WINDOW)))
		return -1;
	reader->at_end = input->size == had;
	return 0;
}

static int take_next(struct reader *reader, msgpack_unpacked *unpacked)
{
	struct input *input = reader->input;
	msgpack_unpack_return result;
	size_t used = 0;

	result = msgpack_unpack_next(unpacked, (const char *)input->data, input->size, &used);
	if (result == MSGPACK_UNPACK_CONTINUE && input->size < INPUT_WINDOW)
		return read_more(reader);
	if (result != MSGPACK_UNPACK_SUCCESS)
		return damaged(reader,
			       "an event is not MessagePack, or is over the limit of 256 KiB");
	if (take_object(reader, &unpacked->data))
		return -1;
	input_skip(input, used);
	return 0;
}

static int put_count_notice(struct reader *reader, u64 count, const char *what)
{
	autofree char *text = format("%llu %s", count, what);

	if (!count)
		return 0;
	return put_notice(reader->sink, reader->time, false, text);
}

static int put_cut_notice(struct reader *reader)
{
	autofree char *text =
		format("the artifact is cut short at offset %llu, and was read up to there",
		       reader->input->offset);

	return put_notice(reader->sink, reader->time, true, text);
}

/* Such an event may have allocated or freed anything. */
static int put_unknown_notice(struct reader *reader)
{
	autofree char *text = format(
		"%llu events of unknown kinds were skipped, the first of them \"%s\"; upgrade fxtread",
		reader->unknown_kinds, reader->first_unknown_kind);

	return put_notice(reader->sink, reader->time, true, text);
}

static int put_lifetimes_notice(struct reader *reader)
{
	return put_notice(
		reader->sink, reader->time, false,
		"the artifact has no fork, exec or exit, so what an ended process held counts as live");
}

static int finish(struct reader *reader)
{
	bool is_cut = reader->input->size || reader->input->cut;

	if (!reader->started && put_start(reader))
		return -1;
	if (is_cut && put_cut_notice(reader))
		return -1;
	if (reader->unknown_kinds && put_unknown_notice(reader))
		return -1;
	if (!reader->has_lifetimes && put_lifetimes_notice(reader))
		return -1;
	if (put_count_notice(reader, reader->unknown_keys, "unknown keys were skipped"))
		return -1;
	return put_count_notice(reader, reader->reallocs_without_old,
				"reallocs do not name their old block, which may so count as live");
}

int memtrack_read(struct input *input, struct sink *sink)
{
	struct reader reader = { .input = input, .sink = sink };
	msgpack_unpacked unpacked;
	int result = 0;

	msgpack_unpacked_init(&unpacked);
	while (!result && !reader.at_end)
		result = take_next(&reader, &unpacked);
	msgpack_unpacked_destroy(&unpacked);
	if (!result)
		result = finish(&reader);
	memtrack_processes_free(&reader.processes);
	free(reader.first_unknown_kind);
	return result;
}
