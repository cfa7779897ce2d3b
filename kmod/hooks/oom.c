// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * OOM kills. The killer calls mem_cgroup_get_oom_group() once it has chosen,
 * with the victim and the cgroup that ran out, or NULL for the machine. Its
 * tracepoint names neither the same way on every kernel.
 */
#include "memtrace.h"

#include <linux/sched/task.h>

static int on_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_call(instance);

	if (!call)
		return 1;
	call->saved[0] = regs_get_kernel_argument(regs, 0);
	call->saved[1] = regs_get_kernel_argument(regs, 1);
	return 0;
}

/* Whoever the victim is: a traced process may be to blame. The caller holds both references. */
static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = (void *)instance->data;
	struct task_struct *victim = (void *)call->saved[0];
	char name[TASK_COMM_LEN], path[MT_CGROUP_PATH_BYTES] = "";
	struct mt_event event;

	mt_event_init(&event, MT_OOM, call->session, victim);
	task_lock(victim);
	memcpy(name, victim->comm, sizeof(name));
	if (victim->mm)
		event.arg.oom.rss = (u64)get_mm_rss(victim->mm) << PAGE_SHIFT;
	task_unlock(victim);
	if (call->saved[1])
		event.arg.oom.limit =
			compat_describe_memcg((void *)call->saved[1], path, sizeof(path));
	event.text[0] = (struct mt_text){ name, strnlen(name, sizeof(name)) };
	event.text[1] = (struct mt_text){ path, strnlen(path, sizeof(path)) };
	if (!event.pid || !mt_emit(call->session, &event, NULL, MT_LOSS_OTHER))
		return 0;
	WRITE_ONCE(call->session->urgent, true);
	irq_work_queue(&call->session->wake_work);
	return 0;
}

/* A kernel without memory cgroups lacks the function. Exit records still tell of its kills. */
void mt_oom_start(struct mt_session *session)
{
	if (mt_kretprobe_register(session, &session->kretprobes[MT_OOM_KRETPROBE],
				  "mem_cgroup_get_oom_group", on_entry, on_return, 4))
		mt_hook_failed(session, "", 0);
}
