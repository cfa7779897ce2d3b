// SPDX-License-Identifier: GPL-2.0-or-later
/* The writer's side of one ring. */
#include "ring/ring.h"

#include <linux/mm.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>
#include <memtrace/encode.h>

size_t mt_ring_area(u32 size)
{
	return PAGE_ALIGN(MT_RING_DATA + size + MT_RING_SLACK);
}

struct mt_ring *mt_ring_create(unsigned int number, u32 size, const u64 *tail)
{
	struct mt_ring *ring = kzalloc(sizeof(*ring), GFP_KERNEL);

	if (!ring)
		return NULL;
	ring->lock = (arch_spinlock_t)__ARCH_SPIN_LOCK_UNLOCKED;
	ring->number = number;
	ring->size = size;
	ring->tail = tail;
	ring->shared = vmalloc_user(mt_ring_area(size));
	if (ring->shared)
		return ring;
	kfree(ring);
	return NULL;
}

void mt_ring_free(struct mt_ring *ring)
{
	if (ring)
		vfree(ring->shared);
	kfree(ring);
}

bool mt_ring_write(struct mt_ring *ring, struct mt_event *event)
{
	size_t offset = ring->head & (ring->size - 1);
	u64 *end, *record = (void *)ring->shared + MT_RING_DATA + offset;

	if (mt_ring_room(ring) < mt_encoded_bound(event))
		return false;

	smp_store_mb(ring->shared->writing, 1);
	/* The one clock that is safe in every context can step back a little. */
	ring->last_time = max(ktime_get_mono_fast_ns(), ring->last_time);
	event->time = ring->last_time;
	end = mt_encode(record, event, FXT_INLINE_THREAD);
	ring->head += (end - record) * sizeof(*record);
	smp_store_release(&ring->shared->head, ring->head);
	smp_store_release(&ring->shared->writing, 0);
	return true;
}

void mt_ring_count_loss(struct mt_ring *ring, enum mt_loss loss)
{
	WRITE_ONCE(ring->lost[loss], ring->lost[loss] + 1);
	ring->has_untold_losses = true;
}

void mt_ring_tell_losses(struct mt_ring *ring)
{
	struct mt_event event = { .type = MT_LOST };
	unsigned int i;

	for (i = 0; i < MT_NR_LOSSES; i++)
		event.arg.lost[i] = ring->lost[i] - ring->told[i];
	if (!mt_ring_write(ring, &event))
		return;
	memcpy(ring->told, ring->lost, sizeof(ring->told));
	ring->has_untold_losses = false;
}
