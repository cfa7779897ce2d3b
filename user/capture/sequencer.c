// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/sequencer.h"

static void send(struct settler *settler, struct mt_event *event)
{
	event->time = *settler->now;
	sink_put(settler->next, event);
}

static struct mt_event take(struct settler *settler, size_t index)
{
	struct mt_event event = settler->open.at[index].event;

	memmove(&settler->open.at[index], &settler->open.at[index + 1],
		(--settler->open.count - index) * sizeof(*settler->open.at));
	return event;
}

static bool same_heap(const struct mt_event *a, const struct mt_event *b)
{
	return a->pid == b->pid && a->arg.heap.pool == b->arg.heap.pool;
}

static void send_release(struct settler *settler, struct unsettled *release)
{
	struct mt_event event = release->event;

	event.type = event.type == MT_RELEASING ? MT_FREE : MT_MUNMAP;
	release->sent = true;
	send(settler, &event);
}

static void send_allocation(struct settler *settler, struct mt_event *event)
{
	vec_for_each(open, &settler->open)
		if (open->event.type == MT_RELEASING && !open->sent &&
		    same_heap(&open->event, event) &&
		    open->event.arg.heap.address == event->arg.heap.address)
			send_release(settler, open);
	event->arg.heap.nested = 0;
	if (event->arg.heap.address || event->arg.heap.old)
		send(settler, event);
}

/* Remove the announcement that @event's thread made. Returns whether it had been sent on. */
static bool close_release(struct settler *settler, const struct mt_event *event, enum mt_type type,
			  u64 address)
{
	size_t i = settler->open.count;

	while (i--) {
		struct unsettled open = settler->open.at[i];

		if (open.event.type == type && open.event.tid == event->tid &&
		    open.event.arg.heap.address == address) {
			take(settler, i);
			return open.sent;
		}
	}
	return false;
}

static bool contains(const struct mt_event *inner, u64 address)
{
	return address - inner->arg.heap.address < max(inner->arg.heap.size, 1);
}

/* Decide the inner allocations that @event bears on. */
static void close_inner(struct settler *settler, const struct mt_event *event)
{
	size_t i = 0;

	while (i < settler->open.count) {
		struct mt_event inner = settler->open.at[i].event;
		bool outer = is_allocation(event->type) && inner.tid == event->tid;
		bool same_block = contains(&inner, event->arg.heap.address);

		if (!is_allocation(inner.type) || !same_heap(&inner, event) ||
		    !(same_block || (outer && !event->arg.heap.nested))) {
			i++;
			continue;
		}
		take(settler, i);
		if (outer && same_block)
			inner.arg.heap.address = inner.arg.heap.size = 0;
		send_allocation(settler, &inner);
	}
}

static void settle_allocation(struct settler *settler, struct mt_event *event)
{
	if (event->arg.heap.old && close_release(settler, event, MT_RELEASING, event->arg.heap.old))
		event->arg.heap.old = 0;
	close_inner(settler, event);
	if (!event->arg.heap.address && event->arg.heap.size)
		return;
	if (event->arg.heap.nested && event->arg.heap.address)
		vec_push(&settler->open, (struct unsettled){ *event });
	else
		send_allocation(settler, event);
}

static void release_overlapped(struct settler *settler, const struct mt_event *event)
{
	u64 start = event->arg.map.address, end = start + event->arg.map.size;

	vec_for_each(open, &settler->open) {
		const __typeof__(event->arg.map) *range = &open->event.arg.map;

		if (open->event.type == MT_UNMAPPING && !open->sent &&
		    open->event.pid == event->pid && range->address < end &&
		    start < range->address + range->size)
			send_release(settler, open);
	}
}

static void settle_mapping(struct settler *settler, struct mt_event *event)
{
	if (event->type == MT_MUNMAP &&
	    close_release(settler, event, MT_UNMAPPING, event->arg.map.address))
		return;
	if (event->type == MT_MREMAP &&
	    close_release(settler, event, MT_UNMAPPING, event->arg.map.old))
		event->arg.map.old_size = 0;
	if (event->type != MT_MUNMAP && !event->arg.map.error)
		release_overlapped(settler, event);
	send(settler, event);
}

/* A release whose end was lost is forgotten when its thread announces another. */
static void announce(struct settler *settler, const struct mt_event *event)
{
	size_t i = settler->open.count;

	while (i--) {
		const struct mt_event *open = &settler->open.at[i].event;

		if (open->type == event->type && open->tid == event->tid &&
		    (event->type == MT_UNMAPPING || same_heap(open, event)))
			take(settler, i);
	}
	vec_push(&settler->open, (struct unsettled){ *event });
}

static void close_process(struct settler *settler, u32 pid)
{
	struct mt_event open;
	size_t i = 0;

	while (i < settler->open.count) {
		if (settler->open.at[i].event.pid != pid) {
			i++;
			continue;
		}
		open = take(settler, i);
		if (is_allocation(open.type))
			send_allocation(settler, &open);
	}
}

void settle_slowly(struct settler *settler, struct mt_event *event)
{
	if (event->type == MT_FREE || event->type == MT_RELEASING)
		close_inner(settler, event);
	if (event->type == MT_EXIT || event->type == MT_EXEC)
		close_process(settler, event->pid);

	if (is_allocation(event->type))
		settle_allocation(settler, event);
	else if (is_mapping_call(event->type))
		settle_mapping(settler, event);
	else if (event->type == MT_RELEASING || event->type == MT_UNMAPPING)
		announce(settler, event);
	else
		send(settler, event);
}

void settle_until(struct settler *settler, u64 time)
{
	struct mt_event inner;
	size_t i = 0;

	while (i < settler->open.count) {
		inner = settler->open.at[i].event;
		if (is_allocation(inner.type) && inner.time < time) {
			take(settler, i);
			send_allocation(settler, &inner);
		} else {
			i++;
		}
	}
}

bool settle_holds(const struct settler *settler, const struct mt_event *event)
{
	vec_for_each(open, &settler->open)
		if (is_allocation(open->event.type) && same_heap(&open->event, event) &&
		    open->event.arg.heap.address == event->arg.heap.address)
			return true;
	return false;
}
