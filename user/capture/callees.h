/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which standard allocator function a location calls. No record says so: new[] jumps to new,
 * which calls malloc(), and several functions share each type of record. The code does.
 */
#ifndef CAPTURE_CALLEES_H
#define CAPTURE_CALLEES_H

#include "capture/objects.h"

struct code_place {
	struct code_object *object; /* NULL in generated code */
	u64 address;
	u32 callee; /* an id in callees.names, or 0 until it is asked for */
};

/* Zeroed is empty. */
struct callees {
	VEC(struct code_place) places; /* by location id */
	struct intern names;
	struct intern slots; /* of GOTs, each with its object */
	VEC(u32) imports; /* ids in @names, by id in @slots */
};

void callees_add_location(struct callees *callees, u32 location, struct code_object *object,
			  u64 address);
/*
 * The symbol of the function that @location calls, or else of the one that holds @wrapper, which is
 * the frame within it, or 0. Empty if neither is a standard allocator. Valid until the next call.
 */
const char *callees_find_allocator(struct callees *callees, u32 location, u32 wrapper);
void callees_free(struct callees *callees);

#endif
