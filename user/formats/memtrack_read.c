// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"
#include "formats/framing.h"
#include "formats/memtrack.h"

#include <msgpack.h>

enum field { PID, TID, TIMESTAMP, ADDR, OLD_ADDR, SIZE, TYPE, NR_FIELDS };

struct reader {
	struct input *input;
	struct sink *sink;
	bool started;
	u64 time;
	struct map breaks; /* by pid */
	u64 unknown_kinds, unknown_keys, blind_reallocs;
};

bool is_artifact(const struct input *input)
{
	u8 first = input->size ? input->data[0] : 0;

	if (!input->size)
		return input->compressed && !input->cut;
	/* A map, and then a short string as its first key. */
	return input->compressed ? (first & 0xf0) == 0x80 || first == 0xde || first == 0xdf :
				   input->size > 4 && !memcmp(input->data + 1, "\xa3pid", 4);
}

static int index_of(const msgpack_object *word, const char *const *names, int count)
{
	while (word->type == MSGPACK_OBJECT_STR && count--)
		if (names[count] && strlen(names[count]) == word->via.str.size &&
		    !memcmp(names[count], word->via.str.ptr, word->via.str.size))
			return count;
	return -1;
}

/* Returns how many keys were not known. A field that is absent stays nil. */
static u64 find_fields(const msgpack_object_map *map, msgpack_object *fields)
{
	static const char *const keys[NR_FIELDS] = { "pid",	 "tid",	 "timestamp", "addr",
						     "old_addr", "size", "type" };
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

static bool fields_are_valid(const msgpack_object *fields, enum mt_type kind)
{
	static const u64 limits[TYPE] = { INT32_MAX,  INT32_MAX,  MAX_TIME,
					  UINT64_MAX, UINT64_MAX, UINT64_MAX };
	enum field field;

	for (field = PID; field < TYPE; field++) {
		const msgpack_object *value = &fields[field];
		bool optional = field == OLD_ADDR || (field == SIZE && kind == MT_FREE);

		if (!(value->type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
		      value->via.u64 <= limits[field]) &&
		    !(value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && field <= TID &&
		      value->via.i64 >= INT32_MIN) &&
		    !(value->type == MSGPACK_OBJECT_NIL && optional))
			return false;
	}
	return true;
}

static u64 number(const msgpack_object *value)
{
	return value->type == MSGPACK_OBJECT_NIL ? 0 : value->via.u64;
}

static int start(struct reader *reader)
{
	struct mt_event event = { .type = MT_TRACE, .time = reader->time };

	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.flags = MT_TRACE_HEAP;
	reader->started = true;
	return sink_put(reader->sink, &event) ?:
						put_notice(
							reader->sink, reader->time, false,
							"a memtrack artifact has no stacks, process lifetimes or count of losses");
}

static int put_event(struct reader *reader, const msgpack_object *fields, enum mt_type kind)
{
	struct mt_event event = { kind, number(&fields[PID]), number(&fields[TID]) };

	/* The file's order is the true one, where threads' times disagree with it. */
	event.time = reader->time = max(reader->time, number(&fields[TIMESTAMP]));
	event.arg.heap.address = number(&fields[ADDR]);
	event.arg.heap.size = kind == MT_FREE ? 0 : number(&fields[SIZE]);
	if (kind == MT_REALLOC) {
		event.arg.heap.old = number(&fields[OLD_ADDR]);
		reader->blind_reallocs += fields[OLD_ADDR].type == MSGPACK_OBJECT_NIL;
	} else if (kind == MT_BRK) {
		event.arg.map.old = map_get(&reader->breaks, event.pid) ?: event.arg.map.address;
		if (event.arg.map.address)
			map_set(&reader->breaks, event.pid, event.arg.map.address);
	}
	if (!reader->started && start(reader))
		return -1;
	/* Upstream writes a munmap before it knows that the call fails. */
	if (kind == MT_MUNMAP && (event.arg.map.address % PAGE_BYTES || !is_within_memory(&event)))
		return 0;
	if (!is_within_memory(&event))
		return fxt_damaged(reader->input, reader->input->offset,
				   "an event is larger than memory");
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
		return fxt_damaged(reader->input, reader->input->offset,
				   "an event is not a map with a type");
	kind = index_of(&fields[TYPE], memtrack_kinds, ARRAY_SIZE(memtrack_kinds));
	if (kind < 0) {
		reader->unknown_kinds++;
		return 0;
	}
	if (!fields_are_valid(fields, kind))
		return fxt_damaged(reader->input, reader->input->offset,
				   "an event lacks a field, or has one that is out of range");
	reader->unknown_keys += unknown_keys;
	return put_event(reader, fields, kind);
}

/* Returns 1 at the end. */
static int take_next(struct reader *reader, msgpack_unpacked *unpacked)
{
	struct input *input = reader->input;
	size_t size = 0, had = input->size;
	msgpack_unpack_return result =
		msgpack_unpack_next(unpacked, (const char *)input->data, input->size, &size);

	if (result == MSGPACK_UNPACK_SUCCESS) {
		if (take_object(reader, &unpacked->data))
			return -1;
		input_skip(input, size);
		return 0;
	}
	if (result != MSGPACK_UNPACK_CONTINUE || had == INPUT_WINDOW)
		return fxt_damaged(input, input->offset,
				   "an event is not MessagePack, or is over the limit of 256 KiB");
	return input_fill(input, min(2 * had + 1, INPUT_WINDOW)) ?: input->size == had;
}

static int tell(struct reader *reader, u64 count, bool incomplete, const char *what)
{
	autofree char *text = format("%llu %s", count, what);

	return count ? put_notice(reader->sink, reader->time, incomplete, text) : 0;
}

static int conclude(struct reader *reader)
{
	autofree char *cut =
		format("the artifact is cut short at offset %llu, and was read up to there",
		       reader->input->offset);

	if (!reader->started && start(reader))
		return -1;
	if ((reader->input->size || reader->input->cut) &&
	    put_notice(reader->sink, reader->time, true, cut))
		return -1;
	return tell(reader, reader->unknown_kinds, false, "events of unknown kinds were skipped") ?:
		       tell(reader, reader->unknown_keys, false, "unknown keys were skipped")	  ?:
		       tell(reader, reader->blind_reallocs, false,
			    "reallocs do not name their old block, which may so count as live");
}

int memtrack_read(struct input *input, struct sink *sink)
{
	struct reader reader = { input, sink };
	msgpack_unpacked unpacked;
	int result;

	msgpack_unpacked_init(&unpacked);
	do
		result = take_next(&reader, &unpacked);
	while (!result);
	msgpack_unpacked_destroy(&unpacked);
	map_free(&reader.breaks);
	return result < 0 ? -1 : conclude(&reader);
}
