// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/sequencer.h"

#include <memtrace/calls.h>

static void send(struct sequencer *sequencer, struct mt_event *event)
{
	event->time = *sequencer->now;
	sequencer->consumer->take(sequencer->consumer, event);
}

static void hold_back(struct sequencer *sequencer, const struct mt_event *event)
{
	vec_add(&sequencer->pending)->event = *event;
}

static struct pending_call remove_pending(struct sequencer *sequencer, size_t index)
{
	struct pending_call *place = &sequencer->pending.at[index];
	struct pending_call removed = *place;

	sequencer->pending.count--;
	memmove(place, place + 1, (sequencer->pending.count - index) * sizeof(*place));
	return removed;
}

static bool same_heap(const struct mt_event *a, const struct mt_event *b)
{
	return a->pid == b->pid && a->arg.heap.pool == b->arg.heap.pool;
}

static void send_release(struct sequencer *sequencer, struct pending_call *release)
{
	struct mt_event event = release->event;

	event.type = event.type == MT_RELEASING ? MT_FREE : MT_MUNMAP;
	release->sent = true;
	send(sequencer, &event);
}

static void send_allocation(struct sequencer *sequencer, struct mt_event *event)
{
	vec_for_each(call, &sequencer->pending)
		if (call->event.type == MT_RELEASING && !call->sent &&
		    same_heap(&call->event, event) &&
		    call->event.arg.heap.address == event->arg.heap.address)
			send_release(sequencer, call);
	event->arg.heap.nested = 0;
	if (event->arg.heap.address || event->arg.heap.old)
		send(sequencer, event);
}

static u64 released_address(const struct mt_event *announcement)
{
	return announcement->type == MT_RELEASING ? announcement->arg.heap.address :
						    announcement->arg.map.address;
}

/* Remove what thread @tid has announced. Returns whether that release had been sent on. */
static bool close_release(struct sequencer *sequencer, u32 tid, enum mt_type type, u64 address)
{
	size_t i;

	for (i = sequencer->pending.count; i > 0; i--) {
		const struct mt_event *event = &sequencer->pending.at[i - 1].event;

		if (event->type == type && event->tid == tid && released_address(event) == address)
			return remove_pending(sequencer, i - 1).sent;
	}
	return false;
}

static bool block_contains(const struct mt_event *allocation, u64 address)
{
	return address - allocation->arg.heap.address < max(allocation->arg.heap.size, 1);
}

/*
 * Send on the inner allocations that @event decides: one whose block it speaks
 * of, and all of its thread's if it is the outermost call.
 */
static void close_inner(struct sequencer *sequencer, const struct mt_event *event)
{
	size_t i = 0;

	while (i < sequencer->pending.count) {
		struct mt_event inner = sequencer->pending.at[i].event;
		bool is_outer = is_allocation(event->type) && inner.tid == event->tid;
		bool is_outermost = is_outer && !event->arg.heap.nested;
		bool same_block = block_contains(&inner, event->arg.heap.address);

		if (!is_allocation(inner.type) || !same_heap(&inner, event) ||
		    !(same_block || is_outermost)) {
			i++;
			continue;
		}
		remove_pending(sequencer, i);
		/* The block is the outer call's. What an inner realloc gave back still counts. */
		if (is_outer && same_block) {
			inner.arg.heap.address = 0;
			inner.arg.heap.size = 0;
		}
		send_allocation(sequencer, &inner);
	}
}

static void put_allocation(struct sequencer *sequencer, struct mt_event *event)
{
	struct mt_heap_call *call = &event->arg.heap;

	if (call->old && close_release(sequencer, event->tid, MT_RELEASING, call->old))
		call->old = 0;
	close_inner(sequencer, event);
	if (mt_call_failed(call))
		send(sequencer, event);
	else if (call->nested && call->address)
		hold_back(sequencer, event);
	else
		send_allocation(sequencer, event);
}

static bool overlap(const struct mt_map_call *a, const struct mt_map_call *b)
{
	return a->address < b->address + b->size && b->address < a->address + a->size;
}

static void release_overlapped(struct sequencer *sequencer, const struct mt_event *event)
{
	vec_for_each(call, &sequencer->pending)
		if (call->event.type == MT_UNMAPPING && !call->sent &&
		    call->event.pid == event->pid && overlap(&call->event.arg.map, &event->arg.map))
			send_release(sequencer, call);
}

static void put_mapping(struct sequencer *sequencer, struct mt_event *event)
{
	struct mt_map_call *call = &event->arg.map;

	if (event->type == MT_MUNMAP &&
	    close_release(sequencer, event->tid, MT_UNMAPPING, call->address))
		return;
	if (event->type == MT_MREMAP &&
	    close_release(sequencer, event->tid, MT_UNMAPPING, call->old))
		call->old_size = 0;
	if (event->type != MT_MUNMAP && !call->error)
		release_overlapped(sequencer, event);
	send(sequencer, event);
}

/* A release whose end was lost is forgotten when its thread announces another. */
static void put_announcement(struct sequencer *sequencer, const struct mt_event *event)
{
	size_t i;

	for (i = sequencer->pending.count; i > 0; i--) {
		const struct mt_event *earlier = &sequencer->pending.at[i - 1].event;

		if (earlier->type == event->type && earlier->tid == event->tid &&
		    (event->type == MT_UNMAPPING || same_heap(earlier, event)))
			remove_pending(sequencer, i - 1);
	}
	hold_back(sequencer, event);
}

static void close_process(struct sequencer *sequencer, u32 pid)
{
	struct mt_event event;
	size_t i = 0;

	while (i < sequencer->pending.count) {
		if (sequencer->pending.at[i].event.pid != pid) {
			i++;
			continue;
		}
		event = remove_pending(sequencer, i).event;
		if (is_allocation(event.type))
			send_allocation(sequencer, &event);
	}
}

void sequencer_put_slowly(struct sequencer *sequencer, struct mt_event *event)
{
	if (event->type == MT_FREE || event->type == MT_RELEASING)
		close_inner(sequencer, event);
	if (event->type == MT_EXIT || event->type == MT_EXEC)
		close_process(sequencer, event->pid);

	if (is_allocation(event->type))
		put_allocation(sequencer, event);
	else if (is_mapping_call(event->type))
		put_mapping(sequencer, event);
	else if (event->type == MT_RELEASING || event->type == MT_UNMAPPING)
		put_announcement(sequencer, event);
	else
		send(sequencer, event);
}

void sequencer_flush(struct sequencer *sequencer, u64 time)
{
	size_t i = 0;

	while (i < sequencer->pending.count) {
		struct mt_event inner = sequencer->pending.at[i].event;

		if (!is_allocation(inner.type) || inner.time >= time) {
			i++;
			continue;
		}
		remove_pending(sequencer, i);
		send_allocation(sequencer, &inner);
	}
}
