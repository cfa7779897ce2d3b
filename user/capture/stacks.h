/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the stacks of the rings, which are addresses, to the trace's, which are locations. */
#ifndef CAPTURE_STACKS_H
#define CAPTURE_STACKS_H

#include "capture/kernel/frames.h"
#include "capture/python/mixing.h"

/* All but a sample's start at the caller of any wrappers. */
enum stack_use { FOR_CALL, FOR_SAMPLE, FOR_MAPPING, FOR_ARENA, NR_STACK_USES };

/* A stack's ids in the trace. Each is 0 until an event has needed it. */
struct stack_ids {
	u32 as_it_is;
	bool names_allocator; /* that definition does */
	u32 by_use[NR_STACK_USES];
};

/* What one of the rings' ids stands for. */
struct stack_slot {
	u32 known; /* an id in stack_resolver.known, or 0 */
	u32 jit_version; /* that its names are from; 0 if it has no generated code */
};

struct stack_resolver {
	struct code_maps maps;
	struct intern known; /* every stack that has been seen, as a struct located_stack */
	VEC(struct stack_ids) ids; /* by id in @known */
	VEC(struct stack_slot *) slots; /* for each ring, NULL or MT_STACK_SLOTS of them */
	u32 nr_defined;
	struct kernel_frames kernel;
};

void stacks_free(struct stack_resolver *resolver);
/* Take in a raw_stack or stack_copy record. */
void stacks_define(struct stack_resolver *resolver, const struct mt_event *event);
/* The same for a python_stack record. */
void stacks_add_python(struct stack_resolver *resolver, const struct mt_event *event);
void stacks_rename(struct stack_resolver *resolver, struct stack_slot *slot, u32 pid);
u32 stacks_resolve_slowly(struct stack_resolver *resolver, u32 known, enum stack_use use);

static inline enum stack_use stack_use_of(const struct mt_event *event)
{
	if (likely(is_heap_call(event->type)))
		return FOR_CALL;
	if (is_mapping_call(event->type))
		return has_shape_of_arena(event) ? FOR_ARENA : FOR_MAPPING;
	return event->type == MT_CPU || event->type == MT_FAULT ? FOR_SAMPLE : FOR_CALL;
}

/* The id in @resolver->known of the stack that an event from a ring names, or 0. */
static inline u32 stacks_known(struct stack_resolver *resolver, const struct mt_event *event)
{
	u64 ring = event->arg.stack / MT_STACK_SLOTS;
	struct stack_slot *slot;

	if (ring >= resolver->slots.count || !resolver->slots.at[ring])
		return 0;
	slot = &resolver->slots.at[ring][event->arg.stack % MT_STACK_SLOTS];
	if (unlikely(slot->jit_version))
		stacks_rename(resolver, slot, event->pid);
	return slot->known;
}

/* The trace's id for the same, or 0. */
static inline u32 stacks_resolve(struct stack_resolver *resolver, const struct mt_event *event)
{
	enum stack_use use = stack_use_of(event);
	u32 known = stacks_known(resolver, event);

	if (!known)
		return 0;
	return resolver->ids.at[known].by_use[use] ?: stacks_resolve_slowly(resolver, known, use);
}

/*
 * Give a kernel_alloc record the id in @resolver->known of its kernel's and its user's stacks
 * together, or 0. Returns false if its block is not to count.
 */
bool stacks_join_kernel(struct stack_resolver *resolver, struct mt_event *event);
/* The trace's id for such a stack, which is defined only now. */
u32 stacks_define_known(struct stack_resolver *resolver, u32 known);

/* A stack of the one frame that a return address gives. */
u32 stacks_of_caller(struct stack_resolver *resolver, u32 pid, u64 return_address);

#endif
