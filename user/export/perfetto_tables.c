// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perfetto_tables.h"

/* Field numbers in Perfetto's messages. Each enum is one message. */
enum {
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_CALLSTACK = 7,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH = 17,
	INTERNED_MAPPING = 19,
};
enum { ENTRY_IID = 1 }; /* of every interned message */
enum { STRING_TEXT = 2 };
enum {
	MAPPING_BUILD_ID = 2,
	MAPPING_START_OFFSET = 3,
	MAPPING_START = 4,
	MAPPING_END = 5,
	MAPPING_BIAS = 6,
	MAPPING_PATH = 7,
};
enum { FRAME_NAME = 2, FRAME_MAPPING = 3, FRAME_PC = 4 };
enum { CALLSTACK_FRAME = 2 };
enum { MODULE_PATH = 1, MODULE_BUILD_ID = 2, MODULE_ADDRESS = 3 };
enum { ADDRESS_PC = 1, ADDRESS_LINE = 2 };
enum { LINE_FUNCTION = 1, LINE_FILE = 2, LINE_NUMBER = 3 };

/* An iid is the catalog's id plus FIRST_IID, which leaves room for the two markers. */
enum { NO_MARKER, NO_STACK_IID, CUT_STACK_IID, FIRST_IID };

/* Each object gets addresses of its own, or Perfetto would merge two versions of one file. */
#define ADDRESSES_PER_OBJECT (1ULL << 32)

struct interner {
	struct perfetto_tables *sent;
	const struct catalog *catalog;
	pb_buffer *out;
};

/* Returns false if it had been sent before. */
static bool mark_sent(sent_flags *flags, u64 iid)
{
	bool *sent = vec_reach(flags, iid);

	if (*sent)
		return false;
	*sent = true;
	return true;
}

static size_t begin_entry(pb_buffer *out, unsigned int table, u64 iid)
{
	size_t message = pb_begin(out, table);

	pb_number(out, ENTRY_IID, iid);
	return message;
}

static void put_string(pb_buffer *out, unsigned int table, u64 iid, struct mt_text text)
{
	size_t message = begin_entry(out, table, iid);

	pb_bytes(out, STRING_TEXT, text);
	pb_end(out, message);
}

/* Perfetto puts a slash before each path that it is sent. */
static const char *relative_path(const struct object *object)
{
	if (!*object->path)
		return "[none]";
	return *object->path == '/' ? object->path + 1 : object->path;
}

/* Perfetto gives lines only to a mapping that has one. */
static struct mt_text build_id_for_perfetto(const struct object *object)
{
	return object->build_id_size ? object_build_id(object) : text_of("none");
}

static u64 intern_mapping(struct interner *interner, u32 id)
{
	const struct object *object = &interner->catalog->objects.at[id];
	pb_buffer *out = interner->out;
	u64 iid = FIRST_IID + id;
	size_t message;

	if (!mark_sent(&interner->sent->objects, iid))
		return iid;
	put_string(out, INTERNED_BUILD_ID, iid, build_id_for_perfetto(object));
	put_string(out, INTERNED_PATH, iid, text_of(relative_path(object)));
	message = begin_entry(out, INTERNED_MAPPING, iid);
	pb_number(out, MAPPING_BUILD_ID, iid);
	pb_number(out, MAPPING_START_OFFSET, 0);
	pb_number(out, MAPPING_START, iid * ADDRESSES_PER_OBJECT);
	pb_number(out, MAPPING_END, (iid + 1) * ADDRESSES_PER_OBJECT);
	pb_number(out, MAPPING_BIAS, 0);
	pb_number(out, MAPPING_PATH, iid);
	pb_end(out, message);
	return iid;
}

static void intern_frame(struct interner *interner, u64 iid, const struct location *location,
			 u64 name_iid, const char *name)
{
	pb_buffer *out = interner->out;
	size_t message;
	u64 mapping;

	if (!mark_sent(&interner->sent->locations, iid))
		return;
	if (mark_sent(&interner->sent->functions, name_iid))
		put_string(out, INTERNED_FUNCTION_NAME, name_iid, text_of(name));
	mapping = intern_mapping(interner, location->object);
	message = begin_entry(out, INTERNED_FRAME, iid);
	pb_number(out, FRAME_NAME, name_iid);
	pb_number(out, FRAME_MAPPING, mapping);
	pb_number(out, FRAME_PC, location->address);
	pb_end(out, message);
}

/* A frame is named for its outermost function. The inlined ones come with the symbols. */
static void intern_location(struct interner *interner, u32 id)
{
	const struct catalog *catalog = interner->catalog;
	const struct location *location = &catalog->locations.at[id];
	u32 outermost = location_lines(catalog, location)[location->nr_lines - 1].function;

	intern_frame(interner, FIRST_IID + id, location, FIRST_IID + outermost,
		     catalog->functions.at[outermost].name);
}

/* A marker's iid serves as that of its name, and as its address. */
static void intern_marker(struct interner *interner, u64 iid)
{
	const char *name = iid == NO_STACK_IID ? NO_STACK_NAME : CUT_STACK_NAME;
	struct location location = { .address = iid };

	intern_frame(interner, iid, &location, iid, name);
}

static u64 marker_of(const struct stack *stack)
{
	if (!stack->nr_frames)
		return NO_STACK_IID;
	return stack->cut ? CUT_STACK_IID : NO_MARKER;
}

u64 perfetto_intern_stack(struct perfetto_tables *sent, const struct catalog *catalog, u32 id,
			  pb_buffer *out)
{
	struct interner interner = { .sent = sent, .catalog = catalog, .out = out };
	const struct stack *stack = &catalog->stacks.at[id];
	const u32 *frames = stack_frames(catalog, stack);
	u64 marker = marker_of(stack);
	u64 iid = FIRST_IID + id;
	size_t message;
	u32 i;

	if (!mark_sent(&sent->stacks, iid))
		return iid;
	if (marker != NO_MARKER)
		intern_marker(&interner, marker);
	for (i = 0; i < stack->nr_frames; i++)
		intern_location(&interner, frames[i]);

	/* Perfetto wants the outermost frame first, and a field for each frame. */
	message = begin_entry(out, INTERNED_CALLSTACK, iid);
	if (marker != NO_MARKER)
		pb_number(out, CALLSTACK_FRAME, marker);
	for (i = stack->nr_frames; i > 0; i--)
		pb_number(out, CALLSTACK_FRAME, FIRST_IID + frames[i - 1]);
	pb_end(out, message);
	return iid;
}

bool perfetto_has_location(const struct perfetto_tables *sent, u32 id)
{
	u64 iid = FIRST_IID + id;

	return iid < sent->locations.count && sent->locations.at[iid];
}

void perfetto_tables_free(struct perfetto_tables *sent)
{
	vec_free(&sent->stacks);
	vec_free(&sent->locations);
	vec_free(&sent->functions);
	vec_free(&sent->objects);
}

void perfetto_put_module(const struct catalog *catalog, u32 id, pb_buffer *out)
{
	const struct object *object = &catalog->objects.at[id];
	autofree char *path = format("/%s", relative_path(object));

	pb_bytes(out, MODULE_PATH, text_of(path));
	pb_bytes(out, MODULE_BUILD_ID, build_id_for_perfetto(object));
}

static void put_line(const struct catalog *catalog, const struct source_line *line, pb_buffer *out)
{
	const struct function *function = &catalog->functions.at[line->function];
	size_t message = pb_begin(out, ADDRESS_LINE);

	pb_bytes(out, LINE_FUNCTION, text_of(function->name));
	pb_bytes(out, LINE_FILE, text_of(function->file));
	pb_number(out, LINE_NUMBER, line->line);
	pb_end(out, message);
}

void perfetto_put_lines(const struct catalog *catalog, const struct location *location,
			pb_buffer *out)
{
	const struct source_line *lines = location_lines(catalog, location);
	size_t message = pb_begin(out, MODULE_ADDRESS);
	u32 i;

	pb_number(out, ADDRESS_PC, location->address);
	for (i = 0; i < location->nr_lines; i++)
		put_line(catalog, &lines[i], out);
	pb_end(out, message);
}
