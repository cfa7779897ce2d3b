// SPDX-License-Identifier: GPL-2.0-or-later
/* An iid is the catalog's id plus FIRST_IID, which leaves room for the two markers. */
#include "export/perfetto_tables.h"

enum {
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME,
	INTERNED_CALLSTACK,
	INTERNED_BUILD_ID = 16,
	INTERNED_PATH,
	INTERNED_MAPPING = 19
};
enum { IID = 1, STRING_TEXT };
enum {
	MAPPING_BUILD_ID = 2,
	MAPPING_START_OFFSET,
	MAPPING_START,
	MAPPING_END,
	MAPPING_BIAS,
	MAPPING_PATH
};
enum { FRAME_NAME = 2, FRAME_MAPPING, FRAME_PC };
enum { CALLSTACK_FRAME = 2 };
enum { MODULE_PATH = 1, MODULE_BUILD_ID, MODULE_ADDRESS };
enum { ADDRESS_PC = 1, ADDRESS_LINE };
enum { LINE_FUNCTION = 1, LINE_FILE, LINE_NUMBER };

enum { NO_STACK_IID = 1, CUT_STACK_IID, FIRST_IID };

struct interning {
	struct perfetto_tables *sent;
	const struct catalog *catalog;
	pb_buffer *out;
};

#define is_new(table, iid) (!*vec_reach(table, iid) && ((table)->at[iid] = true))

static size_t begin_entry(pb_buffer *out, unsigned int table, u64 iid)
{
	size_t message = pb_begin(out, table);

	pb_number(out, IID, iid);
	return message;
}

static void put_string(pb_buffer *out, unsigned int table, u64 iid, struct mt_text text)
{
	size_t message = begin_entry(out, table, iid);

	pb_bytes(out, STRING_TEXT, text);
	pb_end(out, message);
}

/* Perfetto puts a slash before it. */
static const char *relative_path(const struct object *object)
{
	return *object->path ? object->path + (*object->path == '/') : "[none]";
}

static struct mt_text build_id(const struct object *object)
{
	return (struct mt_text){ object->build_id, object->build_id_size };
}

/* Each object gets addresses of its own, or two versions of one file would be merged. */
static u64 intern_mapping(struct interning *to, u32 id)
{
	const struct object *object = &to->catalog->objects.at[id];
	u64 iid = FIRST_IID + id;
	size_t message;

	if (!is_new(&to->sent->objects, iid))
		return iid;
	put_string(to->out, INTERNED_BUILD_ID, iid, build_id(object));
	put_string(to->out, INTERNED_PATH, iid, text_of(relative_path(object)));
	message = begin_entry(to->out, INTERNED_MAPPING, iid);
	pb_number(to->out, MAPPING_BUILD_ID, iid);
	pb_number(to->out, MAPPING_START_OFFSET, 0);
	pb_number(to->out, MAPPING_START, iid << 32);
	pb_number(to->out, MAPPING_END, (iid + 1) << 32);
	pb_number(to->out, MAPPING_BIAS, 0);
	pb_number(to->out, MAPPING_PATH, iid);
	pb_end(to->out, message);
	return iid;
}

static void intern_frame(struct interning *to, u64 iid, const struct location *location,
			 u64 name_iid, const char *name)
{
	size_t message;
	u64 mapping;

	if (!is_new(&to->sent->locations, iid))
		return;
	if (is_new(&to->sent->functions, name_iid))
		put_string(to->out, INTERNED_FUNCTION_NAME, name_iid, text_of(name));
	mapping = intern_mapping(to, location->object);
	message = begin_entry(to->out, INTERNED_FRAME, iid);
	pb_number(to->out, FRAME_NAME, name_iid);
	pb_number(to->out, FRAME_MAPPING, mapping);
	pb_number(to->out, FRAME_PC, location->address);
	pb_end(to->out, message);
}

static void intern_location(struct interning *to, u32 id)
{
	const struct location *location = &to->catalog->locations.at[id];
	u32 outermost = location_lines(to->catalog, location)[location->nr_lines - 1].function;

	intern_frame(to, FIRST_IID + id, location, FIRST_IID + outermost,
		     to->catalog->functions.at[outermost].name);
}

u64 perfetto_intern_stack(struct perfetto_tables *sent, const struct catalog *catalog, u32 id,
			  pb_buffer *out)
{
	const struct stack *stack = &catalog->stacks.at[id];
	u64 marker = !stack->nr_frames ? NO_STACK_IID : stack->cut ? CUT_STACK_IID : 0;
	struct interning to = { sent, catalog, out };
	size_t message;
	u32 i;

	if (!is_new(&sent->stacks, id))
		return FIRST_IID + id;
	if (marker)
		intern_frame(&to, marker, &(struct location){ .address = marker }, marker,
			     marker == NO_STACK_IID ? NO_STACK_NAME : CUT_STACK_NAME);
	for (i = 0; i < stack->nr_frames; i++)
		intern_location(&to, stack_frames(catalog, stack)[i]);

	/* Root first, and not packed. */
	message = begin_entry(out, INTERNED_CALLSTACK, FIRST_IID + id);
	if (marker)
		pb_number(out, CALLSTACK_FRAME, marker);
	while (i--)
		pb_number(out, CALLSTACK_FRAME, FIRST_IID + stack_frames(catalog, stack)[i]);
	pb_end(out, message);
	return FIRST_IID + id;
}

bool perfetto_has_location(const struct perfetto_tables *sent, u32 id)
{
	return FIRST_IID + id < sent->locations.count && sent->locations.at[FIRST_IID + id];
}

void perfetto_tables_free(struct perfetto_tables *sent)
{
	vec_free(&sent->stacks);
	vec_free(&sent->locations);
	vec_free(&sent->functions);
	vec_free(&sent->objects);
}

void perfetto_put_module(const struct catalog *catalog, u32 object, pb_buffer *out)
{
	autofree char *path = format("/%s", relative_path(&catalog->objects.at[object]));

	pb_bytes(out, MODULE_PATH, text_of(path));
	pb_bytes(out, MODULE_BUILD_ID, build_id(&catalog->objects.at[object]));
}

void perfetto_put_lines(const struct catalog *catalog, const struct location *location,
			pb_buffer *out)
{
	const struct source_line *source = location_lines(catalog, location);
	size_t line, message = pb_begin(out, MODULE_ADDRESS);
	u32 i;

	pb_number(out, ADDRESS_PC, location->address);
	for (i = 0; i < location->nr_lines; i++) {
		const struct function *function = &catalog->functions.at[source[i].function];

		line = pb_begin(out, ADDRESS_LINE);
		pb_bytes(out, LINE_FUNCTION, text_of(function->name));
		pb_bytes(out, LINE_FILE, text_of(function->file));
		pb_number(out, LINE_NUMBER, source[i].line);
		pb_end(out, line);
	}
	pb_end(out, message);
}
