// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/python/codes.h"
#include "symbols/python/line_tables.h"

#define UNREADABLE_NAME "[unreadable Python frame]"
/* In @by_instruction, which holds no zero. */
#define HIDDEN_FRAME UINT64_MAX

/* How a code object begins in python_codes.contents. Its name, its file and its table follow. */
struct code_head {
	u32 version, first_line;
	u32 lacks_lines; /* some of its table was not sent */
};

struct code_slot_entry {
	u64 key;
	u32 code;
};

/* A copy of the writer's table of what it has sent, so that this stays as small. */
struct python_ring {
	struct code_slot_entry slots[MT_PYTHON_CODE_SLOTS];
	/* What the coming stack's code objects have displaced, which that stack may need too. */
	VEC(struct code_slot_entry) displaced;
	/* The code object whose pieces are arriving. */
	u64 key, position;
	VEC(u8) bytes;
};

static struct python_ring *ring_of(struct python_codes *codes, u32 number)
{
	struct python_ring **ring = vec_reach(&codes->rings, number);

	if (!*ring)
		*ring = zalloc(sizeof(**ring));
	return *ring;
}

static void append_string(struct python_ring *ring, struct mt_text characters, u64 width)
{
	autofree char *string = utf8_of_code_points(characters, width);

	vec_append(&ring->bytes, string, strlen(string) + 1);
}

static void begin_code(struct python_ring *ring, const struct mt_event *event)
{
	const struct mt_python_code *record = &event->arg.python_code;
	struct code_head head = { record->version, record->first_line };

	ring->key = record->key;
	ring->position = 0;
	ring->bytes.count = 0;
	vec_append(&ring->bytes, &head, sizeof(head));
	append_string(ring, event->text[MT_TEXT_NAME], record->name_width);
	append_string(ring, event->text[MT_TEXT_PYTHON_FILE], record->file_width);
}

static void end_code(struct python_codes *codes, struct python_ring *ring, u64 table_size)
{
	struct code_slot_entry *slot = &ring->slots[mt_python_code_slot(ring->key)];
	struct code_head *head = (void *)ring->bytes.at;

	head->lacks_lines = ring->position != table_size;
	/* Writers that find no room for their stacks leave more than one stack's. */
	if (ring->displaced.count == MT_PYTHON_CODE_SLOTS)
		ring->displaced.count = 0;
	vec_push(&ring->displaced, *slot);
	slot->key = ring->key;
	slot->code = intern(&codes->contents, ring->bytes.at, ring->bytes.count, NULL);
	ring->bytes.count = 0;
}

void python_codes_add(struct python_codes *codes, const struct mt_event *event)
{
	const struct mt_python_code *record = &event->arg.python_code;
	struct mt_text piece = event->text[MT_TEXT_PYTHON_LINES];
	struct python_ring *ring = ring_of(codes, record->ring);

	if (!record->position)
		begin_code(ring, event);
	if (!ring->bytes.count || record->key != ring->key || record->position != ring->position ||
	    record->position >= MT_PYTHON_TABLE_BYTES)
		return;
	vec_append(&ring->bytes, piece.data, piece.size);
	ring->position += piece.size;
	if (record->is_last)
		end_code(codes, ring, record->table_size);
}

u32 python_code_find(struct python_codes *codes, u32 number, u64 key)
{
	const struct python_ring *ring = ring_of(codes, number);
	const struct code_slot_entry *slot = &ring->slots[mt_python_code_slot(key)];

	if (slot->key == key)
		return slot->code;
	vec_for_each(entry, &ring->displaced)
		if (entry->key == key)
			return entry->code;
	return 0;
}

void python_codes_end_stack(struct python_codes *codes, u32 ring)
{
	ring_of(codes, ring)->displaced.count = 0;
}

/*
 * Viewers tell an object's locations apart by address, so each gets one of its own. That comes from
 * a hash of what it is, and so is the same in nearly every trace.
 */
static u32 location_of(struct python_codes *codes, struct code_objects *objects,
		       const struct source_frame *frame)
{
	autofree char *key = format("%u %u %zu %s%s", frame->first_line, frame->line,
				    strlen(frame->file), frame->file, frame->symbol);
	u64 hash = hash_bytes(key, strlen(key));
	u32 address = hash, id = map_get(&codes->by_line, hash);

	if (id)
		return id;
	if (!codes->object)
		codes->object = code_object_without_file(objects, PYTHON_CODE_PATH);
	id = ++objects->nr_locations;
	map_set(&codes->by_line, hash, id);
	while (map_get(&codes->object->locations, address))
		address++;
	map_set(&codes->object->locations, address, id);
	define_location(&objects->definer, id, codes->object->id, address, frame, 1);
	return id;
}

/* From 3.13, an __init__() returns through a frame of this kind. */
static bool is_trampoline(const struct source_frame *frame)
{
	return !frame->first_line && !strcmp(frame->file, "__init__");
}

static u64 find_location(struct python_codes *codes, struct code_objects *objects, u32 code,
			 s32 instruction)
{
	struct mt_text contents = interned(&codes->contents, code);
	const struct code_head *head = contents.data;
	const char *name = (const char *)(head + 1), *file = name + strlen(name) + 1;
	const char *lines = file + strlen(file) + 1;
	struct mt_text table = { lines, (const char *)contents.data + contents.size - lines };
	struct source_frame frame = {
		.symbol = *name ? name : UNREADABLE_NAME,
		.is_text = true,
		.file = file,
		.first_line = head->first_line,
	};

	if (*file && !head->lacks_lines)
		frame.line = python_line(head->version, table, head->first_line, instruction);
	return is_trampoline(&frame) ? HIDDEN_FRAME : location_of(codes, objects, &frame);
}

u32 python_location(struct python_codes *codes, struct code_objects *objects, u32 code,
		    s32 instruction)
{
	u64 key = (u64)code << 32 | (u32)instruction;
	u64 id = map_get(&codes->by_instruction, key);

	if (!id) {
		id = find_location(codes, objects, code, instruction);
		map_set(&codes->by_instruction, key, id);
	}
	return id == HIDDEN_FRAME ? 0 : id;
}

u32 python_arena_location(struct python_codes *codes, struct code_objects *objects)
{
	struct source_frame frame = { .symbol = PYTHON_ARENA_NAME, .is_text = true, .file = "" };

	return location_of(codes, objects, &frame);
}

void python_codes_free(struct python_codes *codes)
{
	vec_for_each(ring, &codes->rings) {
		if (!*ring)
			continue;
		vec_free(&(*ring)->displaced);
		vec_free(&(*ring)->bytes);
		free(*ring);
	}
	vec_free(&codes->rings);
	intern_free(&codes->contents);
	map_free(&codes->by_instruction);
	map_free(&codes->by_line);
}
