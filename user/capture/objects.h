/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that traced processes run code from: opening, defining, unwinding and probing them. */
#ifndef CAPTURE_OBJECTS_H
#define CAPTURE_OBJECTS_H

#include "symbols/allocators.h"
#include "symbols/definer.h"

struct code_object {
	u32 module_id;
	u32 id; /* in the trace */
	struct binary *binary;
	struct unwind_table table;
	bool has_table, has_malloc;
	struct map locations; /* location ids by address */
};

struct code_objects {
	int device;
	struct definer definer;
	const struct probe_wishes *wishes; /* NULL unless the heap is recorded */
	bool traces_machine;
	VEC(struct code_object *) by_module_id;
	u32 nr_defined, nr_locations;
};

/* @pid is a process that has mapped it. */
struct code_object *code_object_get(struct code_objects *objects, u32 module_id, u32 pid);
/* Compiles the rows at the first call, and gives them to the module. */
const struct unwind_table *code_object_table(struct code_objects *objects,
					     struct code_object *object);
u32 code_object_location(struct code_objects *objects, struct code_object *object, u64 address);

#endif
