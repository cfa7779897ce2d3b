// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"
#include "formats/framing.h"
#include "formats/memtrack.h"

#include <msgpack.h>

/* The first bytes of MessagePack's maps. A fixmap has its size in the low bits. */
#define FIXMAP 0x80
#define FIXMAP_SIZE_MASK 0x0f
#define MAP_16 0xde
#define MAP_32 0xdf
/* The first key of every event: a string of three bytes. */
#define PACKED_PID_KEY "\xa3pid"

/* All but TYPE are numbers. */
enum field { PID, TID, TIMESTAMP, ADDR, OLD_ADDR, SIZE, TYPE, NR_FIELDS };

static const char *const keys[NR_FIELDS] = {
	[PID] = "pid",		 [TID] = "tid",	  [TIMESTAMP] = "timestamp", [ADDR] = "addr",
	[OLD_ADDR] = "old_addr", [SIZE] = "size", [TYPE] = "type",
};

struct reader {
	struct input *input;
	struct sink *sink;
	bool started, at_end;
	u64 time;
	struct map breaks; /* the last address that brk set, by pid */
	u64 unknown_kinds, unknown_keys, reallocs_without_old;
};

static bool begins_map(u8 byte)
{
	return (byte & ~FIXMAP_SIZE_MASK) == FIXMAP || byte == MAP_16 || byte == MAP_32;
}

bool is_artifact(const struct input *input)
{
	size_t key_size = strlen(PACKED_PID_KEY);

	/* An artifact with no events is an empty frame. */
	if (!input->size)
		return input->compressed && !input->cut;
	if (input->compressed)
		return begins_map(input->data[0]);
	return input->size > key_size && !memcmp(input->data + 1, PACKED_PID_KEY, key_size);
}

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

static bool is_valid_number(const msgpack_object *value, enum field field, enum mt_type kind)
{
	bool is_id = field == PID || field == TID;

	switch (value->type) {
	case MSGPACK_OBJECT_POSITIVE_INTEGER:
		if (is_id)
			return value->via.u64 <= INT32_MAX;
		return field != TIMESTAMP || value->via.u64 <= MAX_TIME;
	case MSGPACK_OBJECT_NEGATIVE_INTEGER:
		return is_id && value->via.i64 >= INT32_MIN;
	case MSGPACK_OBJECT_NIL:
		return field == OLD_ADDR || (field == SIZE && kind == MT_FREE);
	default:
		return false;
	}
}

static bool fields_are_valid(const msgpack_object *fields, enum mt_type kind)
{
	enum field field;

	for (field = PID; field < TYPE; field++)
		if (!is_valid_number(&fields[field], field, kind))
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
	event.arg.trace.flags = MT_TRACE_HEAP;
	reader->started = true;
	if (sink_put(reader->sink, &event))
		return -1;
	return put_notice(
		reader->sink, reader->time, false,
		"a memtrack artifact has no stacks, process lifetimes or count of losses");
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
	u64 address = number(&fields[ADDR]);

	event->arg.map.address = address;
	event->arg.map.size = number(&fields[SIZE]);
	if (event->type != MT_BRK)
		return;
	event->arg.map.old = map_get(&reader->breaks, event->pid) ?: address;
	if (address)
		map_set(&reader->breaks, event->pid, address);
}

/* Upstream writes a munmap before it knows that the call fails. */
static bool is_failed_munmap(const struct mt_event *event)
{
	if (event->type != MT_MUNMAP)
		return false;
	return event->arg.map.address % PAGE_BYTES || !is_within_memory(event);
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
	else
		fill_mapping_call(reader, fields, &event);

	if (!reader->started && put_start(reader))
		return -1;
	if (is_failed_munmap(&event))
		return 0;
	if (!is_within_memory(&event))
		return damaged(reader, "an event is larger than memory");
	return sink_put(reader->sink, &event);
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
	kind = index_of(&fields[TYPE], memtrack_kinds, ARRAY_SIZE(memtrack_kinds));
	if (kind < 0) {
		reader->unknown_kinds++;
		return 0;
	}
	if (!fields_are_valid(fields, kind))
		return damaged(reader, "an event lacks a field, or has one that is out of range");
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

static int finish(struct reader *reader)
{
	bool is_cut = reader->input->size || reader->input->cut;

	if (!reader->started && put_start(reader))
		return -1;
	if (is_cut && put_cut_notice(reader))
		return -1;
	if (put_count_notice(reader, reader->unknown_kinds, "events of unknown kinds were skipped"))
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
	map_free(&reader.breaks);
	if (result)
		return -1;
	return finish(&reader);
}
