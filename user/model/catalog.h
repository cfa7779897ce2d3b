/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a trace's ids stand for. Each table is indexed by id, and its entry 0 is
 * for things without one. All strings are printable.
 */
#ifndef MODEL_CATALOG_H
#define MODEL_CATALOG_H

#include "base/event.h"
#include "model/code/mapping_kind.h"
#include "model/code/roles.h"

struct object {
	char *path;
	char *link; /* that the loader knows it by; NULL if that is @path */
	u8 *build_id;
	size_t build_id_size;
	u64 start, size, offset; /* of its code, in its own addresses and in its file */
	enum role role;
};

enum language { LANGUAGE_NATIVE, LANGUAGE_PYTHON, LANGUAGE_GENERATED };

struct function {
	char *name, *symbol, *file;
	u32 line;
	bool is_bare; /* in its debug information, it has no scope or parameters */
	enum language language; /* known once a location has it */
	enum role role;
};

struct location {
	u32 object;
	u16 nr_lines;
	u8 mapping_kind;
	size_t first_line; /* in catalog.lines */
	u64 address;
};

struct stack {
	size_t first_frame; /* in catalog.frames */
	char *allocator; /* see stack_allocator() */
	u32 nr_frames;
	bool cut; /* its outer frames are missing */
	u8 mapping_kind; /* of the innermost location that does not map directly */
};

struct catalog {
	VEC(struct object) objects;
	VEC(struct function) functions;
	VEC(struct location) locations;
	VEC(struct stack) stacks;
	VEC(char *) pools; /* their names */
	VEC(struct source_line) lines;
	VEC(u32) frames; /* location ids */
	VEC(char *)
	library_folders; /* beside Python's interpreters, such as a conda environment's */
};

/* The markers: frames that stand for a missing stack, and for the missing end of one. */
#define NO_STACK_NAME "[no stack]"
#define CUT_STACK_NAME "[truncated]"

void catalog_init(struct catalog *catalog);
void catalog_define(struct catalog *catalog, const struct mt_event *event);
/* For generated code, whose name its runtime has given only later. */
void catalog_rename(struct catalog *catalog, const struct mt_event *event);
/* For a stack whose definition names no allocator, the type of its calls stands in. */
void catalog_note_allocation(struct catalog *catalog, u32 stack, enum mt_type type);
/* Fills in @event, whose type is set. Returns false if @id is beyond the last of that type. */
bool catalog_describe(const struct catalog *catalog, size_t id, struct mt_event *event);
/* Send every definition to @sink. */
int catalog_write(const struct catalog *catalog, struct sink *sink, u64 time);
void catalog_free(struct catalog *catalog);

/* From the object that it is in. A script's role follows from that too. */
void set_language(struct function *function, const char *object_path);

static inline struct mt_text object_build_id(const struct object *object)
{
	return (struct mt_text){ object->build_id, object->build_id_size };
}

/* The symbol of the function that it calls, given that it allocates from the heap. */
static inline const char *stack_allocator(const struct stack *stack)
{
	return stack->allocator ?: "malloc";
}

/* Location ids, innermost first. */
static inline const u32 *stack_frames(const struct catalog *catalog, const struct stack *stack)
{
	return &catalog->frames.at[stack->first_frame];
}

/* Innermost first. */
static inline const struct source_line *location_lines(const struct catalog *catalog,
						       const struct location *location)
{
	return &catalog->lines.at[location->first_line];
}

struct frame {
	const struct function *function;
	const struct object *object;
	u32 line;
};

typedef VEC(struct frame) frame_list;

/* Replace @frames with the stack's, innermost first, with inlined calls and any marker. */
void list_frames(const struct catalog *catalog, u32 stack, frame_list *frames);
bool frame_has_name(const struct frame *frame);

#endif
