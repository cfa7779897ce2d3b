/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the stacks of the rings, which are addresses, to the trace's, which are locations. */
#ifndef CAPTURE_STACKS_H
#define CAPTURE_STACKS_H

#include "capture/code.h"

/* A stack is defined in the trace when an event first uses it. */
struct stack_ids {
	u32 whole;
	u32 trimmed; /* without the wrappers at its top, so that it starts at their caller */
};

struct stack_resolver {
	struct code_maps maps;
	struct intern known; /* a word for "cut", then the locations */
	VEC(struct stack_ids) ids; /* by id in known */
	VEC(u32) slots; /* ids in known, by the rings' ids */
	u32 nr_defined;
};

/* Take in a raw_stack or stack_copy record. */
void stacks_define(struct stack_resolver *resolver, const struct mt_event *event);
/* The trace's id for the stack that an event from a ring names. */
u32 stacks_resolve_slowly(struct stack_resolver *resolver, u32 known, bool trim);

static inline u32 stacks_resolve(struct stack_resolver *resolver, const struct mt_event *event)
{
	u32 known =
		event->arg.stack < resolver->slots.count ? resolver->slots.at[event->arg.stack] : 0;
	bool trim = event->type != MT_CPU && event->type != MT_FAULT;

	if (!known)
		return 0;
	return (trim ? resolver->ids.at[known].trimmed : resolver->ids.at[known].whole) ?:
		       stacks_resolve_slowly(resolver, known, trim);
}

/* A stack of the one frame that a return address gives. */
u32 stacks_of_caller(struct stack_resolver *resolver, u32 pid, u64 return_address);

#endif
