// SPDX-License-Identifier: GPL-2.0-or-later
/* A recording's rings together, and how its writers and its reader wait for each other. */
#include "ring/ring.h"

#include <linux/mm.h>
#include <linux/timekeeping.h>
#include <linux/vmalloc.h>

/* How long processes wait for a reader that has stopped beating. */
#define READER_PATIENCE (HZ * 9 / 10)
#define ROOM_RECHECK (HZ / 50)

static void wake_reader(struct irq_work *work)
{
	struct mt_rings *rings = container_of(work, struct mt_rings, wake_work);

	wake_up_interruptible(&rings->reader_wait);
}

void mt_rings_init(struct mt_rings *rings)
{
	init_waitqueue_head(&rings->reader_wait);
	init_waitqueue_head(&rings->writer_wait);
	init_irq_work(&rings->wake_work, wake_reader);
}

int mt_rings_allocate(struct mt_rings *rings, struct mt_setup *setup, const struct pid *only_waiter)
{
	unsigned int cpu;

	setup->nr_rings = nr_cpu_ids;
	setup->ring_offset = PAGE_ALIGN(nr_cpu_ids * sizeof(*rings->tails));
	setup->ring_stride = mt_ring_area(setup->ring_bytes);

	rings->only_waiter = only_waiter;
	rings->last_beat = jiffies;
	rings->tails = vmalloc_user(setup->ring_offset);
	rings->by_cpu = kcalloc(nr_cpu_ids, sizeof(*rings->by_cpu), GFP_KERNEL);
	if (!rings->tails || !rings->by_cpu)
		return -ENOMEM;
	for (cpu = 0; cpu < nr_cpu_ids; cpu++) {
		rings->by_cpu[cpu] =
			mt_ring_create(cpu, setup->ring_bytes, &rings->tails[cpu].tail);
		if (!rings->by_cpu[cpu])
			return -ENOMEM;
	}
	return 0;
}

void mt_rings_stop(struct mt_rings *rings)
{
	WRITE_ONCE(rings->stopped, true);
	wake_up_all(&rings->writer_wait);
}

void mt_rings_free(struct mt_rings *rings)
{
	unsigned int cpu;

	/* Here and not at the stop, which a held task's last write can outlast. */
	irq_work_sync(&rings->wake_work);
	for (cpu = 0; rings->by_cpu && cpu < nr_cpu_ids; cpu++)
		mt_ring_free(rings->by_cpu[cpu]);
	kfree(rings->by_cpu);
	vfree(rings->tails);
}

void mt_rings_beat(struct mt_rings *rings, struct mt_beat *beat)
{
	unsigned int cpu, i;

	if (beat->flags & MT_BEAT_ALIVE)
		WRITE_ONCE(rings->last_beat, jiffies);
	/* A writer that sets this later was stamped later too, or wakes the reader again. */
	smp_store_mb(rings->urgent, false);
	beat->now = ktime_get_mono_fast_ns();
	memset(beat->lost, 0, sizeof(beat->lost));
	for (cpu = 0; cpu < nr_cpu_ids; cpu++)
		for (i = 0; i < MT_NR_LOSSES; i++)
			beat->lost[i] += READ_ONCE(rings->by_cpu[cpu]->lost[i]);
}

bool mt_rings_want_reader(const struct mt_rings *rings)
{
	unsigned int cpu;

	if (READ_ONCE(rings->urgent))
		return true;
	for (cpu = 0; cpu < nr_cpu_ids; cpu++)
		if (mt_ring_needs_draining(rings->by_cpu[cpu]))
			return true;
	return false;
}

void mt_rings_suspend_waits(struct mt_rings *rings, bool suspended)
{
	WRITE_ONCE(rings->waits_suspended, suspended);
	if (suspended)
		wake_up_all(&rings->writer_wait);
}

void mt_count_loss(struct mt_rings *rings, enum mt_loss loss)
{
	unsigned long flags;

	local_irq_save(flags);
	mt_ring_count_loss(mt_this_ring(rings), loss);
	local_irq_restore(flags);
}

void mt_rings_summon_reader(struct mt_rings *rings)
{
	WRITE_ONCE(rings->urgent, true);
	irq_work_queue(&rings->wake_work);
}

bool mt_rings_may_wait(const struct mt_rings *rings)
{
	if (rings->only_waiter && rings->only_waiter != task_tgid(current))
		return false;
	return !mt_rings_stopped(rings) && !fatal_signal_pending(current) &&
	       time_before(jiffies, READ_ONCE(rings->last_beat) + READER_PATIENCE);
}

static bool is_stuck(const struct mt_ring *ring)
{
	return READ_ONCE(ring->stuck_tail) == READ_ONCE(*ring->tail) + 1;
}

/* Nobody waits for this ring again until the reader has taken something from it. */
static void mark_stuck(struct mt_ring *ring)
{
	WRITE_ONCE(ring->stuck_tail, READ_ONCE(*ring->tail) + 1);
}

static bool should_wait(const struct mt_rings *rings, const struct mt_ring *ring)
{
	return !mt_ring_is_roomy(ring) && mt_rings_may_wait(rings) &&
	       !READ_ONCE(rings->waits_suspended) && !is_stuck(ring);
}

void mt_rings_wait_for_room(struct mt_rings *rings)
{
	unsigned long deadline = jiffies + MT_LONGEST_WAIT;
	struct mt_ring *ring = mt_this_ring(rings);

	while (should_wait(rings, ring)) {
		if (time_after(jiffies, deadline))
			mark_stuck(ring);
		local_irq_enable();
		wake_up_interruptible(&rings->reader_wait);
		wait_event_killable_timeout(rings->writer_wait, !should_wait(rings, ring),
					    ROOM_RECHECK);
		local_irq_disable();
		ring = mt_this_ring(rings);
	}
}
