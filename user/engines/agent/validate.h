/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The channel's rings lie in the traced processes' memory, where anything may
 * overwrite them. A record that passes here cannot harm the later stages.
 */
#ifndef ENGINES_AGENT_VALIDATE_H
#define ENGINES_AGENT_VALIDATE_H

#include "base/event.h"

#include <memtrace/agent/channel.h>

mt_out_of_line bool rare_record_is_valid(const struct mt_event *event, size_t nr_rings)
{
	size_t text_bytes = 0;
	unsigned int i;

	if (event->type == MT_UNMAPPING)
		return !event->arg.stack;
	if (event->type == MT_RAW_STACK)
		return event->arg.frames.id < MT_FIRST_STACK_ID(nr_rings);
	if (event->type == MT_STACK_COPY)
		return event->arg.copy.id < MT_STACK_SLOTS;
	if (event->type == MT_CODE)
		return event->arg.code.object < MT_CHANNEL_FIRST_OBJECT + MT_CHANNEL_OBJECTS;
	if (changes_heap(event->type))
		return true;
	if (event->type == MT_PYTHON_STACK &&
	    max(event->arg.python_stack.id, event->arg.python_stack.native) >=
		    MT_FIRST_STACK_ID(nr_rings))
		return false;
	/* It is the first argument of both. */
	if (is_python_record(event->type) && event->arg.python_code.ring >= nr_rings)
		return false;
	if (event->type >= MT_TRACE && event->type != MT_NOTICE && !is_python_record(event->type))
		return false;
	for (i = 0; i < mt_layouts[event->type].nr_texts; i++)
		text_bytes += event->text[i].size;
	return text_bytes <= MAX_TEXT_BYTES;
}

/* Only checkpoints have ages. */
static inline bool heap_call_is_valid(const struct mt_event *event, size_t nr_pools)
{
	const struct mt_heap_call *call = &event->arg.heap;

	if (call->pool > nr_pools || call->age)
		return false;
	/* A release's stack is not resolved, and so would reach the model as it is. */
	return is_allocation(event->type) || (!call->stack && !call->size);
}

static inline bool record_is_valid(const struct mt_event *event, size_t nr_rings, size_t nr_pools)
{
	if (likely(is_heap_call(event->type)) || event->type == MT_RELEASING)
		return heap_call_is_valid(event, nr_pools);
	return rare_record_is_valid(event, nr_rings);
}

#endif
