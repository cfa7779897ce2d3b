// SPDX-License-Identifier: GPL-2.0-or-later
/* The lives of traced processes: fork, exec, exit, names, and the code that they map. */
#include "memtrace.h"

#include <linux/binfmts.h>
#include <linux/sched/mm.h>
#include <linux/tracepoint.h>

#define MAX_PATH_BYTES 1024

static struct mt_text name_text(const char *name)
{
	return (struct mt_text){ name, strnlen(name, TASK_COMM_LEN) };
}

static void describe_code(struct mt_session *session, struct task_struct *task,
			  struct vm_area_struct *vma, struct mt_event *event)
{
	mt_event_init(event, MT_CODE, session, task);
	event->arg.code.address = vma->vm_start;
	event->arg.code.size = vma->vm_end - vma->vm_start;
	event->arg.code.offset = vma->vm_file ? vma->vm_pgoff << PAGE_SHIFT : 0;
	event->arg.code.object = mt_object_id(session, vma, true);
	/* An exec maps the new program before its own record is written. */
	event->arg.code.image = task->self_exec_id;
}

static bool is_code(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_EXEC;
}

/*
 * perf_event_mmap() hears of every mapping that is made or made executable,
 * whether by a system call or by exec, with the mmap lock held.
 */
static int on_map_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, 0);
	struct mt_kretprobe_call *call;

	if (!is_code(vma) || vma->vm_mm != current->mm)
		return 1;
	call = mt_kretprobe_enter(instance);
	if (call)
		call->saved[0] = (unsigned long)vma;
	return !call;
}

static int on_map_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = (void *)instance->data;
	struct mt_session *session = call->session;
	struct mt_event event;

	mt_target_set_mm(session, current);
	describe_code(session, current, (void *)call->saved[0], &event);
	if (mt_emit(session, &event, NULL, MT_LOSS_OTHER))
		mt_hold_on_return(session, event.arg.code.object);
	/* After the record, so that stacks which are written anew come after it too. */
	mt_stacks_invalidate(session, current->mm);
	return 0;
}

static void on_rename(void *session, struct task_struct *task, const char *name)
{
	struct mt_event event;

	/* An exec renames its task when the old program has gone, and before it maps the new. */
	if (task == current && task->in_execve)
		mt_target_adopt(session);
	if (task->in_execve || !mt_traces(session, task))
		return;
	mt_event_init(&event, MT_NAME, session, task);
	event.text[0] = name_text(name);
	mt_emit(session, &event, NULL, MT_LOSS_OTHER);
}

static void on_fork(void *session, struct task_struct *parent, struct task_struct *child)
{
	struct mt_event event;
	u32 parent_pid;

	if (!mt_traces(session, parent))
		return;
	mt_event_init(&event, MT_NAME, session, parent);
	parent_pid = event.pid;
	mt_event_init(&event, same_thread_group(parent, child) ? MT_NAME : MT_FORK, session, child);
	if (event.type == MT_FORK) {
		int err = mt_target_add(session, task_tgid(child), child->mm, GFP_ATOMIC);

		if (err) {
			if (err != -EEXIST)
				mt_count_loss(session, MT_LOSS_OTHER);
			return;
		}
		mt_stacks_invalidate(session, child->mm);
		event.arg.fork.parent = parent_pid;
		event.arg.fork.shares_memory = child->mm == parent->mm;
	}
	event.text[0] = name_text(child->comm);
	mt_emit(session, &event, NULL, MT_LOSS_OTHER);
}

static void on_exec(void *session, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *bprm)
{
	struct mt_event event;

	mt_thread_remove(session);
	if (!mt_traces(session, task))
		return;
	mt_target_set_mm(session, task);
	mt_event_init(&event, MT_EXEC, session, task);
	event.arg.exec.peak_rss = (u64)task->signal->maxrss << PAGE_SHIFT;
	event.text[0] = name_text(task->comm);
	event.text[1] = (struct mt_text){ bprm->filename, strnlen(bprm->filename, MAX_PATH_BYTES) };
	mt_emit(session, &event, NULL, MT_LOSS_OTHER);
}

/* Threads that exit together may each see themselves as the last; the reader takes the first. */
static void on_exit(COMPAT_EXIT_PARAMS(void *session, struct task_struct *task))
{
	struct signal_struct *signal = task->signal;
	struct mt_event event;

	mt_thread_remove(session);
	if (atomic_read(&signal->live))
		return;
	if (mt_traces(session, task)) {
		mt_event_init(&event, MT_EXIT, session, task);
		event.arg.exit.status = signal->flags & SIGNAL_GROUP_EXIT ?
						signal->group_exit_code :
						task->exit_code;
		event.arg.exit.peak_rss = (u64)signal->maxrss << PAGE_SHIFT;
		event.arg.exit.oom_killed = signal->oom_mm && event.arg.exit.status == SIGKILL;
		mt_emit(session, &event, NULL, MT_LOSS_OTHER);
	}
	if (mt_has_target(session, task_tgid(task)))
		mt_target_remove(session, task_tgid(task));
}

/* Exit comes first, so that no target is added whose end could be missed. */
static struct hook {
	const char *name;
	void *handler;
	struct tracepoint *tracepoint;
} hooks[] = {
	{ .name = "sched_process_exit", .handler = on_exit },
	{ .name = "sched_process_exec", .handler = on_exec },
	{ .name = "sched_process_fork", .handler = on_fork },
	{ .name = "task_rename", .handler = on_rename },
};

/* The tracepoints are not exported. Sessions that race here store the same values. */
static void match_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(hooks); i++)
		if (!strcmp(tracepoint->name, hooks[i].name))
			WRITE_ONCE(hooks[i].tracepoint, tracepoint);
}

/* After a failure, mt_tasks_stop() undoes what was done. */
int mt_tasks_start(struct mt_session *session)
{
	for_each_kernel_tracepoint(match_tracepoint, NULL);
	for (; session->nr_tracepoints < ARRAY_SIZE(hooks); session->nr_tracepoints++) {
		struct hook *hook = &hooks[session->nr_tracepoints];
		int err = -ENOENT;

		if (hook->tracepoint)
			err = tracepoint_probe_register(hook->tracepoint, hook->handler, session);
		if (err)
			return mt_hook_failed(session, hook->name, err);
	}
	return mt_kretprobe_register(session, &session->kretprobes[MT_CODE_KRETPROBE],
				     "perf_event_mmap", on_map_entry, on_map_return,
				     256 + 4 * num_possible_cpus());
}

void mt_tasks_stop(struct mt_session *session)
{
	while (session->nr_tracepoints) {
		struct hook *hook = &hooks[--session->nr_tracepoints];

		tracepoint_probe_unregister(hook->tracepoint, hook->handler, session);
	}
	tracepoint_synchronize_unregister();
}

/* The leader may have exited before the others. */
static struct task_struct *get_live_thread(struct pid *pid, struct mm_struct **mm)
{
	struct task_struct *leader, *thread, *found = NULL;

	rcu_read_lock();
	leader = pid_task(pid, PIDTYPE_TGID);
	if (leader) {
		for_each_thread(leader, thread) {
			*mm = get_task_mm(thread);
			if (*mm) {
				found = get_task_struct(thread);
				break;
			}
		}
	}
	rcu_read_unlock();
	return found;
}

static void describe_threads(struct mt_session *session, struct task_struct *task)
{
	struct task_struct *thread;
	struct mt_event event;

	rcu_read_lock();
	for_each_thread(task, thread) {
		/* Names are not worth a loss. */
		if (!mt_ring_is_roomy(&session->cpus[raw_smp_processor_id()]->ring))
			break;
		mt_event_init(&event, MT_NAME, session, thread);
		event.text[0] = name_text(thread->comm);
		mt_emit(session, &event, NULL, MT_LOSS_OTHER);
	}
	rcu_read_unlock();
}

static int describe_process(struct mt_session *session, struct task_struct *task,
			    struct mm_struct *mm)
{
	char name[TASK_COMM_LEN] = "";
	struct vm_area_struct *vma;
	struct mt_event event;

	mt_event_init(&event, MT_ATTACH, session, task);
	event.tid = event.pid;
	rcu_read_lock();
	if (pid_alive(task)) {
		event.arg.fork.parent =
			task_tgid_nr_ns(rcu_dereference(task->real_parent), session->pid_ns);
		memcpy(name, task->group_leader->comm, sizeof(name));
	}
	rcu_read_unlock();
	event.text[0] = name_text(name);
	mt_emit_waiting(session, &event, NULL, MT_LOSS_OTHER);
	describe_threads(session, task);

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end)) {
		if (!is_code(vma))
			continue;
		describe_code(session, task, vma, &event);
		mt_emit_waiting(session, &event, NULL, MT_LOSS_OTHER);
	}
	mmap_read_unlock(mm);
	mt_stacks_invalidate(session, mm);
	return 0;
}

int mt_task_attach(struct mt_session *session, struct pid *pid, bool at_exec)
{
	struct task_struct *task;
	struct mm_struct *mm;
	int err;

	task = get_live_thread(pid, &mm);
	if (!task)
		return -ESRCH;
	err = mt_target_add(session, pid, at_exec ? NULL : mm, GFP_KERNEL);
	if (err)
		goto out;

	/* Either on_exit() finds the target, or this sees that it has run. */
	smp_mb();
	if (!atomic_read(&task->signal->live)) {
		mt_target_remove(session, pid);
		err = -ESRCH;
	} else if (!at_exec) {
		err = describe_process(session, task, mm);
	}
out:
	mmput(mm);
	put_task_struct(task);
	return err;
}
