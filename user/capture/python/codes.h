/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Python code objects that the rings have told of, and the trace's locations in them. */
#ifndef CAPTURE_PYTHON_CODES_H
#define CAPTURE_PYTHON_CODES_H

#include "capture/objects.h"

#include <memtrace/python/codes.h>

/* Zeroed is empty. */
struct python_codes {
	VEC(struct python_ring *) rings;
	struct intern contents; /* of each distinct code object */
	struct map by_instruction; /* location ids, by id in @contents and instruction */
	struct map by_line; /* the same, by a hash of the function and the line */
	struct code_object *object; /* that stands for all Python code */
};

/* Take in a python_code record. */
void python_codes_add(struct python_codes *codes, const struct mt_event *event);
/* The id in @codes->contents of what @key means to @ring, or 0. */
u32 python_code_find(struct python_codes *codes, u32 ring, u64 key);
/* For after each python_stack record. */
void python_codes_end_stack(struct python_codes *codes, u32 ring);
/* Returns 0 for a frame that Python's own tracebacks leave out. */
u32 python_location(struct python_codes *codes, struct code_objects *objects, u32 code,
		    s32 instruction);
/* The frame that begins the stack of each arena. */
u32 python_arena_location(struct python_codes *codes, struct code_objects *objects);
void python_codes_free(struct python_codes *codes);

#endif
