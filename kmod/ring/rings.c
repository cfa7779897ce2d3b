// SPDX-License-Identifier: GPL-2.0-or-later
/* Getting an event into this CPU's ring, or else into the count of losses. */
#include "memtrace.h"

#include <linux/pid_namespace.h>

/* How long processes wait for a reader that has stopped beating. */
#define READER_PATIENCE (HZ * 9 / 10)
#define ROOM_RECHECK (HZ / 50)

/* Texts are left for the caller, since most events have none. */
void mt_event_init(struct mt_event *event, enum mt_type type, const struct mt_session *session,
		   struct task_struct *task)
{
	event->type = type;
	event->arg = (union mt_args){};
	if (likely(session->pid_ns == &init_pid_ns)) {
		event->pid = task->tgid;
		event->tid = task->pid;
	} else {
		event->pid = task_tgid_nr_ns(task, session->pid_ns);
		event->tid = task_pid_nr_ns(task, session->pid_ns);
	}
}

static void count_loss(struct mt_cpu *cpu, enum mt_loss loss)
{
	WRITE_ONCE(cpu->lost[loss], cpu->lost[loss] + 1);
	cpu->has_untold_losses = true;
}

void mt_count_loss(struct mt_session *session, enum mt_loss loss)
{
	unsigned long flags;

	local_irq_save(flags);
	count_loss(session->cpus[smp_processor_id()], loss);
	local_irq_restore(flags);
}

void mt_sum_losses(struct mt_session *session, u64 *lost)
{
	unsigned int cpu, i;

	memset(lost, 0, MT_NR_LOSSES * sizeof(*lost));
	for (cpu = 0; cpu < session->setup.nr_rings; cpu++)
		for (i = 0; i < MT_NR_LOSSES; i++)
			lost[i] += READ_ONCE(session->cpus[cpu]->lost[i]);
	for (i = 0; i < MT_NR_KRETPROBES; i++)
		lost[i < MT_NR_SYSCALLS ? MT_LOSS_MAPPING : MT_LOSS_OTHER] +=
			mt_kretprobe_misses(&session->kretprobes[i]);
}

static noinline void tell_losses(struct mt_cpu *cpu)
{
	struct mt_event event = { .type = MT_LOST };
	unsigned int i;

	for (i = 0; i < MT_NR_LOSSES; i++)
		event.arg.lost[i] = cpu->lost[i] - cpu->told[i];
	if (!mt_ring_write(&cpu->ring, &event))
		return;
	memcpy(cpu->told, cpu->lost, sizeof(cpu->told));
	cpu->has_untold_losses = false;
}

static void wake_reader_once(struct mt_session *session, struct mt_ring *ring)
{
	bool needed = mt_ring_needs_draining(ring);

	if (needed && !ring->reader_woken)
		irq_work_queue(&session->wake_work);
	ring->reader_woken = needed;
}

static bool write_event(struct mt_session *session, struct mt_cpu *cpu, struct mt_event *event,
			struct mt_cursor *stack)
{
	if (mt_ring_room(&cpu->ring) < MT_EVENT_ROOM)
		return false;
	if (unlikely(cpu->has_untold_losses))
		tell_losses(cpu);
	if (stack)
		event->arg.stack = mt_stack_write(session, cpu, stack, event);
	return mt_ring_write(&cpu->ring, event);
}

/* Interrupts must be off. */
static bool emit_here(struct mt_session *session, struct mt_event *event, struct mt_cursor *stack,
		      enum mt_loss loss)
{
	struct mt_cpu *cpu = session->cpus[smp_processor_id()];
	bool written;

	if (READ_ONCE(session->stopped))
		return false;
	written = write_event(session, cpu, event, stack);
	if (!written)
		count_loss(cpu, loss);
	wake_reader_once(session, &cpu->ring);
	return written;
}

/* Write @event, with current's user stack from @stack if that is given. Never sleeps. */
bool mt_emit(struct mt_session *session, struct mt_event *event, struct mt_cursor *stack,
	     enum mt_loss loss)
{
	unsigned long flags;
	bool written;

	local_irq_save(flags);
	written = emit_here(session, event, stack, loss);
	local_irq_restore(flags);
	return written;
}

bool mt_may_wait(const struct mt_session *session)
{
	if (mt_traces_machine(session) && task_tgid(current) != session->reader)
		return false;
	return !READ_ONCE(session->stopped) && !fatal_signal_pending(current) &&
	       time_before(jiffies, READ_ONCE(session->last_beat) + READER_PATIENCE);
}

static bool should_wait(const struct mt_session *session, const struct mt_ring *ring)
{
	return !mt_ring_is_roomy(ring) && mt_may_wait(session) && !READ_ONCE(session->unprobing) &&
	       READ_ONCE(ring->stuck_tail) != READ_ONCE(*ring->tail) + 1;
}

/* Called, and returns, with interrupts off; perhaps on another CPU. */
static noinline void wait_for_room(struct mt_session *session)
{
	unsigned long deadline = jiffies + MT_LONGEST_WAIT;
	struct mt_ring *ring;

	while (should_wait(session, ring = &session->cpus[smp_processor_id()]->ring)) {
		if (time_after(jiffies, deadline))
			WRITE_ONCE(ring->stuck_tail, READ_ONCE(*ring->tail) + 1);
		local_irq_enable();
		wake_up_interruptible(&session->reader_wait);
		wait_event_killable_timeout(session->task_wait, !should_wait(session, ring),
					    ROOM_RECHECK);
		local_irq_disable();
	}
}

/* As mt_emit(), but first wait for room, for as long as the reader is alive. */
bool mt_emit_waiting(struct mt_session *session, struct mt_event *event, struct mt_cursor *stack,
		     enum mt_loss loss)
{
	bool written;

	local_irq_disable();
	if (unlikely(!mt_ring_is_roomy(&session->cpus[smp_processor_id()]->ring)))
		wait_for_room(session);
	written = emit_here(session, event, stack, loss);
	local_irq_enable();
	return written;
}
