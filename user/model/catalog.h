/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a trace's ids stand for. Each table is indexed by id, and its entry 0 is
 * for things without one. All strings are printable.
 */
#ifndef MODEL_CATALOG_H
#define MODEL_CATALOG_H

#include "base/event.h"

struct object {
	char *path;
	u8 *build_id;
	size_t build_id_size;
	u64 start, size, offset; /* of its code, in its own addresses and in its file */
};

struct function {
	char *name, *symbol, *file;
	u32 line;
};

struct location {
	u32 object;
	u32 nr_lines;
	size_t first_line;
	u64 address;
};

struct stack {
	size_t first_frame;
	u32 nr_frames;
	bool cut;
};

struct catalog {
	VEC(struct object) objects;
	VEC(struct function) functions;
	VEC(struct location) locations;
	VEC(struct stack) stacks;
	VEC(char *) pools;
	VEC(struct source_line) lines;
	VEC(u32) frames;
};

#define NO_STACK_NAME "[no stack]"
#define CUT_STACK_NAME "[truncated]"

void catalog_init(struct catalog *catalog);
void catalog_define(struct catalog *catalog, const struct mt_event *event);
void catalog_free(struct catalog *catalog);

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

#endif
