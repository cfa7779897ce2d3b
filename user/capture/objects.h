/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that traced processes run code from: their ids, unwind rows and locations. */
#ifndef CAPTURE_OBJECTS_H
#define CAPTURE_OBJECTS_H

#include "engines/engine.h"
#include "symbols/definer.h"

/* One version of one file. It outlives its binary, so that a file keeps its ids. */
struct code_object {
	u32 id; /* in the trace */
	u32 nr_slots; /* without one, the binary is closed */
	struct binary *binary;
	struct unwind_table table;
	bool has_table;
	u64 probed_at; /* when the probes on its malloc were all in, or 0 if it has none */
	struct map locations; /* location ids by address */
};

/* What an object id in a ring's code record stands for. */
struct code_slot {
	struct code_object *object;
	bool is_loaded; /* into the engine */
	bool in_use; /* the caller's mark for code_objects_sweep() */
};

struct code_objects {
	struct engine *engine;
	struct definer definer;
	VEC(struct code_slot) slots;
	struct intern identities;
	VEC(struct code_object *) by_identity;
	u32 nr_locations;
	bool has_seen_call; /* of an allocator */
};

/* @pid is a process that has mapped it. */
struct code_object *code_object_get(struct code_objects *objects, u32 slot, u32 pid);
/* For code that no ring names by an object. */
struct code_object *code_object_without_file(struct code_objects *objects, const char *path);
/* The first call compiles the rows, and loads the object into the engine. */
const struct unwind_table *code_object_table(struct code_objects *objects, u32 slot, u32 pid);
u32 code_object_location(struct code_objects *objects, struct code_object *object, u64 address);
/* Let go of the unmarked files that would keep a mount busy or a deleted file's space in use. */
void code_objects_sweep(struct code_objects *objects, u64 unmapped_since);
void code_objects_free(struct code_objects *objects);

#endif
