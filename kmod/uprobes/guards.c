// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Protecting a target from its debugger once our probes have gone.
 *
 * A debugger that sets a breakpoint on one of ours takes ours for the program's
 * own byte, and writes it back later. With no uprobe there by then, the process
 * dies of SIGTRAP. So a guard keeps an idle uprobe at each place: it sets no
 * breakpoint, and has the kernel remove any that it meets. A guard outlives its
 * recording, and pins the module, until its processes have no debugger.
 */
#include "uprobes/uprobes.h"

#include <linux/module.h>
#include <linux/sched/mm.h>

#define CHECK_INTERVAL (HZ / 4)
/* Each recording that ends under one debugger adds a guard. */
#define MAX_GUARDS 256

struct idle_uprobe {
	struct compat_uprobe uprobe;
	struct path path; /* keeps the mount of the inode alive */
	struct inode *inode;
	u64 offset;
};

struct guard {
	struct list_head node;
	struct pid **pids;
	unsigned int nr_pids, count;
	struct idle_uprobe probes[];
};

static void check_guards(struct work_struct *work);

static DECLARE_DELAYED_WORK(check_work, check_guards);
static DEFINE_MUTEX(guards_lock); /* guards the next two */
static LIST_HEAD(guards);
static unsigned int nr_guards;

/* Needs RCU. */
static bool has_debugger(struct task_struct *leader)
{
	struct task_struct *thread;

	for_each_thread(leader, thread)
		if (READ_ONCE(thread->ptrace))
			return true;
	return false;
}

/* Returns how many there are. Gets the pids of the first @room. */
static unsigned int list_debugged(struct mt_tracer *tracer, struct pid **pids, unsigned int room)
{
	struct task_struct *leader;
	unsigned int count = 0;

	rcu_read_lock();
	for_each_process(leader)
	{
		if (!has_debugger(leader) || !mt_traces(&tracer->targets, leader))
			continue;
		if (count < room)
			pids[count] = get_task_pid(leader, PIDTYPE_TGID);
		count++;
	}
	rcu_read_unlock();
	return count;
}

static bool is_needed(const struct guard *guard)
{
	bool needed = false;
	unsigned int i;

	rcu_read_lock();
	for (i = 0; i < guard->nr_pids && !needed; i++) {
		struct task_struct *leader = pid_task(guard->pids[i], PIDTYPE_TGID);

		needed = leader && has_debugger(leader);
	}
	rcu_read_unlock();
	return needed;
}

/* Unregistering takes out the breakpoints that the debugger has left. */
static void remove_guard(struct guard *guard)
{
	struct idle_uprobe *probe, *end = guard->probes + guard->count;
	unsigned int i;

	for (probe = guard->probes; probe < end; probe++)
		compat_uprobe_unregister(&probe->uprobe, probe->inode, probe->offset);
	uprobe_unregister_sync();
	for (probe = guard->probes; probe < end; probe++) {
		iput(probe->inode);
		path_put(&probe->path);
	}
	for (i = 0; i < guard->nr_pids; i++)
		put_pid(guard->pids[i]);
	list_del(&guard->node);
	nr_guards--;
	kvfree(guard->pids);
	kvfree(guard);
	module_put(THIS_MODULE);
}

static void check_guards(struct work_struct *work)
{
	struct guard *guard, *next;

	mutex_lock(&guards_lock);
	list_for_each_entry_safe(guard, next, &guards, node)
		if (!is_needed(guard))
			remove_guard(guard);
	if (nr_guards)
		queue_delayed_work(system_long_wq, &check_work, CHECK_INTERVAL);
	mutex_unlock(&guards_lock);
}

static void add_probe(struct guard *guard, const struct mt_object *object, u64 offset)
{
	struct idle_uprobe *probe = &guard->probes[guard->count];

	*probe = (struct idle_uprobe){
		.path = object->path,
		.inode = object->inode,
		.offset = offset,
	};
	if (mt_uprobe_register_idle(&probe->uprobe, probe->inode, offset))
		return;
	path_get(&probe->path);
	ihold(probe->inode);
	guard->count++;
}

/* A process whose first thread has exited is taken to map everything. */
static bool maps_inode(struct pid *pid, const struct inode *inode)
{
	struct task_struct *leader = get_pid_task(pid, PIDTYPE_TGID);
	struct vm_area_struct *vma;
	struct mm_struct *mm;

	if (!leader)
		return false;
	mm = get_task_mm(leader);
	put_task_struct(leader);
	if (!mm)
		return true;
	mmap_read_lock(mm);
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end))
		if (vma->vm_file && file_inode(vma->vm_file) == inode)
			break;
	mmap_read_unlock(mm);
	mmput(mm);
	return vma;
}

/* Any other file's mount must not be kept busy. */
static bool is_at_risk(const struct guard *guard, const struct mt_object *object)
{
	unsigned int i;

	for (i = 0; i < guard->nr_pids; i++)
		if (maps_inode(guard->pids[i], object->inode))
			return mt_object_is_current(object);
	return false;
}

static struct guard *create_guard(struct mt_tracer *tracer, unsigned int nr_pids)
{
	struct guard *guard = kvzalloc(struct_size(guard, probes, tracer->nr_probes), GFP_KERNEL);
	const struct mt_batch *batch;
	unsigned int i;

	if (!guard)
		return NULL;
	guard->pids = kvcalloc(nr_pids, sizeof(*guard->pids), GFP_KERNEL);
	if (!guard->pids) {
		kvfree(guard);
		return NULL;
	}
	guard->nr_pids = min(nr_pids, list_debugged(tracer, guard->pids, nr_pids));
	list_for_each_entry(batch, &tracer->batches, node) {
		if (!is_at_risk(guard, batch->object))
			continue;
		for (i = 0; i < batch->count; i++)
			add_probe(guard, batch->object, batch->probes[i].spec.file_offset);
	}
	return guard;
}

void mt_guard_debugged(struct mt_tracer *tracer)
{
	unsigned int nr_pids = tracer->nr_probes ? list_debugged(tracer, NULL, 0) : 0;
	struct guard *guard;

	if (!nr_pids)
		return;
	mutex_lock(&guards_lock);
	guard = nr_guards < MAX_GUARDS ? create_guard(tracer, nr_pids) : NULL;
	if (guard) {
		__module_get(THIS_MODULE);
		list_add(&guard->node, &guards);
		nr_guards++;
		queue_delayed_work(system_long_wq, &check_work, CHECK_INTERVAL);
	}
	mutex_unlock(&guards_lock);
}

/* The work item that has let the module go may still be running. */
void mt_guards_exit(void)
{
	cancel_delayed_work_sync(&check_work);
}
