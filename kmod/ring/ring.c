// SPDX-License-Identifier: GPL-2.0-or-later
/* The writer's side of one ring. memtrace/device.h has the layout and the barriers. */
#include "memtrace.h"

#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

size_t mt_ring_area(u32 size)
{
	return MT_RING_DATA + size + MT_RING_SLACK;
}

int mt_ring_init(struct mt_ring *ring, u32 size, const u64 *tail)
{
	ring->size = size;
	ring->tail = tail;
	ring->shared = vmalloc_user(mt_ring_area(size));
	return ring->shared ? 0 : -ENOMEM;
}

void mt_ring_free(struct mt_ring *ring)
{
	vfree(ring->shared);
}

/* Stamp @event and append it, if there is room. Interrupts must be off. */
bool mt_ring_write(struct mt_ring *ring, struct mt_event *event)
{
	u64 *record = (void *)ring->shared + MT_RING_DATA + (ring->head & (ring->size - 1));

	if (mt_ring_room(ring) < mt_encoded_bound(event))
		return false;

	smp_store_mb(ring->shared->writing, 1);
	/* The one clock that is safe in every context can step back a little. */
	ring->last_time = max(ktime_get_mono_fast_ns(), ring->last_time);
	event->time = ring->last_time;
	ring->head += (mt_encode(record, event, FXT_INLINE_THREAD) - record) * sizeof(*record);
	smp_store_release(&ring->shared->head, ring->head);
	smp_store_release(&ring->shared->writing, 0);
	return true;
}
