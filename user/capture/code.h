/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which code each process has where, and so what its addresses mean. */
#ifndef CAPTURE_CODE_H
#define CAPTURE_CODE_H

#include "capture/callees.h"
#include "capture/generated/jit.h"
#include "capture/generated/jvm.h"
#include "capture/python/codes.h"

/* A range stays until other code replaces it: an address in unmapped code never comes up. */
struct code_map {
	u32 pid;
	u64 image; /* changes at an exec */
	struct ranges ranges; /* owned by the rings' object ids; the bias gives file offsets */
	struct map locations; /* by address */
	struct jit_map jit;
	u64 jit_batch; /* in which that was last read */
	struct jvm *jvm; /* if the process has one, which then names its generated code */
};

enum location_trait {
	IN_WRAPPER = 1 << 0, /* operator new, or a system call's stub */
	IN_INTERPRETER = 1 << 1,
	IN_EVALUATOR = 1 << 2, /* which is in the interpreter too */
	IN_HOOK = 1 << 3, /* an engine's, between a function and its caller */
};

/* Innermost first. */
struct located_stack {
	u32 depth;
	u16 cut;
	u16 is_mixed; /* it has Python frames */
	u32 locations[MT_MAX_FRAMES];
};

struct code_maps {
	struct code_objects objects;
	struct map processes; /* struct code_map * by pid */
	struct intern generated; /* the address and name of each location in generated code */
	VEC(u32) generated_ids; /* location ids, by id in @generated */
	struct map generated_addresses; /* by location id */
	u64 batch; /* counts those that have been taken */
	VEC(u8) traits; /* by location id */
	struct python_codes python;
	struct callees callees;
};

struct code_map *code_map_of(struct code_maps *maps, u32 pid);
/* Follow a code record, which gets the trace's id for its object. */
void code_maps_add(struct code_maps *maps, struct mt_event *event);
void code_maps_inherit(struct code_maps *maps, u32 child, u32 parent);
void code_maps_remove(struct code_maps *maps, u32 pid);
/* All code records from before @unmapped_since must have been followed. */
void code_maps_sweep(struct code_maps *maps, u64 unmapped_since);
/* For the end of the recording. */
void code_maps_finish(struct code_maps *maps);
void code_maps_free(struct code_maps *maps);

/* Never 0. It changes when generated code that had a name gets another. */
u32 code_jit_version(struct code_maps *maps, struct code_map *map);
/* Returns 0 unless the location is in generated code. */
u64 code_generated_address(const struct code_maps *maps, u32 location);
/* Returns 0 if @pc is in no code. */
u32 code_location(struct code_maps *maps, struct code_map *map, u64 pc);
struct mt_rule code_rule(struct code_maps *maps, const struct code_map *map, u64 pc);

static inline bool location_is(const struct code_maps *maps, u32 location,
			       enum location_trait trait)
{
	return location < maps->traits.count && maps->traits.at[location] & trait;
}

static inline void drop_inner_frames(struct located_stack *stack, size_t count)
{
	stack->depth -= count;
	memmove(stack->locations, stack->locations + count, stack->depth * sizeof(u32));
}

/* Whether @pc is an allocator's own. glibc calls free() on its caches when a thread ends. */
bool code_is_allocator(struct code_maps *maps, u32 pid, u64 pc);

#endif
