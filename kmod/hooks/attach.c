// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking on a process that is running already. */
#include "hooks/hooks.h"

#include <linux/sched/mm.h>
#include <linux/sched/task.h>

struct task_struct *mt_get_live_thread(struct pid *pid, struct mm_struct **mm)
{
	struct task_struct *leader, *thread, *found = NULL;

	rcu_read_lock();
	leader = pid_task(pid, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread) {
			*mm = get_task_mm(thread);
			if (*mm) {
				get_task_struct(thread);
				found = thread;
				break;
			}
		}
	}
	rcu_read_unlock();
	return found;
}

static void describe_process(struct mt_tracer *tracer, struct task_struct *task)
{
	char name[TASK_COMM_LEN] = "";
	struct mt_event event;

	mt_event_init(&event, MT_ATTACH, tracer, task);
	event.tid = event.pid;
	rcu_read_lock();
	if (pid_alive(task)) {
		event.arg.fork.parent =
			task_tgid_nr_ns(rcu_dereference(task->real_parent), tracer->targets.pid_ns);
		memcpy(name, task->group_leader->comm, sizeof(name));
	}
	rcu_read_unlock();
	event.text[MT_TEXT_NAME] = mt_task_name(name);
	mt_emit_waiting(tracer, &event, NULL, MT_LOSS_OTHER);
}

static void describe_threads(struct mt_tracer *tracer, struct task_struct *task)
{
	struct task_struct *thread;
	struct mt_event event;

	rcu_read_lock();
	for_each_thread(task, thread) {
		/* Nothing may wait here, and names are not worth making the trace incomplete. */
		if (!mt_ring_is_roomy(tracer->rings.by_cpu[raw_smp_processor_id()]))
			break;
		mt_event_init(&event, MT_NAME, tracer, thread);
		event.text[MT_TEXT_NAME] = mt_task_name(thread->comm);
		mt_emit(tracer, &event, NULL, MT_LOSS_OTHER);
	}
	rcu_read_unlock();
}

int mt_task_attach(struct mt_tracer *tracer, struct pid *pid, bool at_exec)
{
	struct task_struct *task;
	struct mm_struct *mm;
	int err;

	task = mt_get_live_thread(pid, &mm);
	if (!task)
		return -ESRCH;
	err = mt_target_add(&tracer->targets, pid, at_exec ? NULL : mm, GFP_KERNEL);
	if (err)
		goto out;

	/* Either the exit tracepoint finds the target, or this sees that it has run. */
	smp_mb();
	if (!atomic_read(&task->signal->live)) {
		mt_target_remove(&tracer->targets, pid);
		err = -ESRCH;
	} else if (!at_exec) {
		describe_process(tracer, task);
		describe_threads(tracer, task);
		err = mt_code_describe(tracer, task, mm);
	}
out:
	mmput(mm);
	put_task_struct(task);
	return err;
}
