/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The module's lowest layer: a ring for each online CPU, the count of what did not fit,
 * and waiting for the reader. memtrace/device.h has the layout and the barriers.
 */
#ifndef MT_RING_H
#define MT_RING_H

#include <linux/irq_work.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/wait.h>
#include <memtrace/device.h>

/* Enough for a stack's addresses, its Python frames, and the records around them. */
#define MT_EVENT_ROOM (7U << 10)
#define MT_WAIT_JIFFIES ((unsigned long)(MT_LONGEST_WAIT * HZ / NSEC_PER_SEC))

/* ring.c: written with its lock held. */
struct mt_ring {
	/*
	 * Only CPUs that came online later ever contend for it. It is the bare kind, which lockdep
	 * does not see, because a kretprobe's entry may count as an NMI. None is ever a real one.
	 */
	arch_spinlock_t lock;
	struct mt_ring_head *shared;
	const u64 *tail; /* the reader's: any value is possible */
	u64 head;
	u64 last_time;
	u64 stuck_tail; /* one more than the tail at which a writer gave up waiting */
	u32 size;
	unsigned int number;
	bool reader_woken;
	bool has_untold_losses;
	u64 lost[MT_NR_LOSSES];
	u64 told[MT_NR_LOSSES];
};

size_t mt_ring_area(u32 size);
struct mt_ring *mt_ring_create(unsigned int number, u32 size, const u64 *tail);
void mt_ring_free(struct mt_ring *ring);
/* Stamp @event and append it, if there is room. */
bool mt_ring_write(struct mt_ring *ring, struct mt_event *event);
void mt_ring_count_loss(struct mt_ring *ring, enum mt_loss loss);
void mt_ring_tell_losses(struct mt_ring *ring);

static inline u32 mt_ring_room(const struct mt_ring *ring)
{
	/* Pairs with the reader's release: it is done with the bytes before the tail. */
	u64 used = ring->head - smp_load_acquire(ring->tail);

	return used > ring->size ? 0 : ring->size - used;
}

/* More than a quarter is in use. */
static inline bool mt_ring_needs_draining(const struct mt_ring *ring)
{
	return mt_ring_room(ring) < ring->size - ring->size / 4;
}

/* The last quarter is kept for the writers that cannot wait. */
static inline bool mt_ring_is_roomy(const struct mt_ring *ring)
{
	return mt_ring_room(ring) >= ring->size / 4 + MT_EVENT_ROOM + MT_MAX_COPY_BYTES;
}

/* rings.c */
struct mt_rings {
	/* Fixed by mt_rings_allocate(). */
	unsigned int count;
	struct mt_ring **all;
	struct mt_ring **by_cpu; /* for every CPU id */
	struct mt_ring_tail *tails;
	const struct pid *only_waiter; /* if set, no other process may wait; only compared */

	bool stopped; /* for good: no new write begins, and nobody waits */
	bool urgent; /* the reader is wanted, however empty the rings are */
	bool waits_suspended;
	unsigned long last_beat;
	struct irq_work wake_work;
	wait_queue_head_t reader_wait, writer_wait;
};

void mt_rings_init(struct mt_rings *rings);
/* Checks or chooses @setup's ring_bytes, and sets its nr_rings. */
int mt_rings_plan(struct mt_setup *setup);
/* Fills in @setup's other results. What a failure leaves behind, mt_rings_free() takes. */
int mt_rings_allocate(struct mt_rings *rings, struct mt_setup *setup,
		      const struct pid *only_waiter);
void mt_rings_stop(struct mt_rings *rings);
void mt_rings_free(struct mt_rings *rings);

/* For the reader. */
void mt_rings_beat(struct mt_rings *rings, struct mt_beat *beat);
bool mt_rings_want_reader(const struct mt_rings *rings);
/* For while the reader waits for writers, which then must not wait for it. */
void mt_rings_suspend_waits(struct mt_rings *rings, bool suspended);

/* For writers. */
void mt_count_loss(struct mt_rings *rings, enum mt_loss loss);
/* Safe in any context. */
void mt_rings_summon_reader(struct mt_rings *rings);
bool mt_rings_may_wait(const struct mt_rings *rings);
/* Called, and returns, with interrupts off; perhaps on another CPU. */
void mt_rings_wait_for_room(struct mt_rings *rings);

static inline bool mt_rings_stopped(const struct mt_rings *rings)
{
	return READ_ONCE(rings->stopped);
}

static inline struct mt_ring *mt_this_ring(const struct mt_rings *rings)
{
	return rings->by_cpu[smp_processor_id()];
}

/* Interrupts must be off until it is unlocked. */
static inline struct mt_ring *mt_lock_this_ring(const struct mt_rings *rings)
{
	struct mt_ring *ring = mt_this_ring(rings);

	arch_spin_lock(&ring->lock);
	return ring;
}

static inline void mt_ring_unlock(struct mt_ring *ring)
{
	arch_spin_unlock(&ring->lock);
}

/* After a write. The reader is woken once each time that the ring comes to need it. */
static inline void mt_rings_wake_reader(struct mt_rings *rings, struct mt_ring *ring)
{
	bool needed = mt_ring_needs_draining(ring);

	if (needed && !ring->reader_woken)
		irq_work_queue(&rings->wake_work);
	ring->reader_woken = needed;
}

#endif
