// SPDX-License-Identifier: GPL-2.0-or-later
/* Which processes a recording traces. */
#include "hooks/hooks.h"

#include <linux/pid_namespace.h>
#include <linux/vmalloc.h>

struct target {
	struct hlist_node node, mm_node;
	struct rcu_head rcu;
	struct pid *pid; /* of the thread group, which an exec from any thread keeps */
	const struct mm_struct *mm; /* only compared; NULL until the exec that is waited for */
	bool is_launched;
};

void mt_targets_init(struct mt_targets *targets)
{
	spin_lock_init(&targets->lock);
	targets->reader = get_task_pid(current, PIDTYPE_TGID);
	targets->reader_mm = current->mm;
	targets->pid_ns = ns_of_pid(targets->reader);
}

static struct target *find_target(struct mt_targets *targets, const struct pid *pid)
{
	struct target *target;

	hash_for_each_possible_rcu(targets->by_pid, target, node, (unsigned long)pid)
		if (target->pid == pid)
			break;
	return target;
}

bool mt_has_target(struct mt_targets *targets, const struct pid *pid)
{
	bool found;

	rcu_read_lock();
	found = find_target(targets, pid);
	rcu_read_unlock();
	return found;
}

/* Any user process that has a pid in the reader's namespace, but for the reader itself. */
static bool can_be_traced(struct mt_targets *targets, struct task_struct *task)
{
	struct pid *pid = task_tgid(task);
	unsigned int level = targets->pid_ns->level;

	return pid && pid != targets->reader && !(task->flags & PF_KTHREAD) &&
	       pid->level >= level && pid->numbers[level].ns == targets->pid_ns;
}

bool mt_traces(struct mt_targets *targets, struct task_struct *task)
{
	struct target *target;
	bool traced;

	rcu_read_lock();
	if (targets->whole_machine) {
		traced = can_be_traced(targets, task);
	} else {
		target = find_target(targets, task_tgid(task));
		traced = target && (READ_ONCE(target->mm) || task->in_execve);
	}
	rcu_read_unlock();
	return traced;
}

bool mt_is_launched(struct mt_targets *targets)
{
	struct target *target;
	bool is_launched;

	rcu_read_lock();
	target = find_target(targets, task_tgid(current));
	is_launched = target && target->is_launched;
	rcu_read_unlock();
	return is_launched;
}

bool mt_traces_mm(struct mt_targets *targets, const struct mm_struct *mm)
{
	struct target *target;

	if (mm == current->mm && mt_traces(targets, current))
		return true;
	if (targets->whole_machine)
		return mm != current->mm && mm != targets->reader_mm;

	spin_lock(&targets->lock);
	hash_for_each_possible(targets->by_mm, target, mm_node,
			       (unsigned long)mm) if (target->mm == mm) break;
	spin_unlock(&targets->lock);
	return target;
}

int mt_target_add(struct mt_targets *targets, struct pid *pid, const struct mm_struct *mm,
		  gfp_t gfp)
{
	struct target *target;
	int err = 0;

	if (targets->whole_machine)
		return 0;
	target = kzalloc(sizeof(*target), gfp | __GFP_NOWARN);
	if (!target)
		return -ENOMEM;
	target->mm = mm;
	target->is_launched = !mm;
	if (target->is_launched)
		WRITE_ONCE(targets->has_launched, true);

	spin_lock(&targets->lock);
	if (mt_has_target(targets, pid)) {
		err = -EEXIST;
	} else if (targets->count == MT_MAX_TASKS) {
		err = -ENOSPC;
	} else {
		target->pid = get_pid(pid);
		hash_add_rcu(targets->by_pid, &target->node, (unsigned long)pid);
		hash_add(targets->by_mm, &target->mm_node, (unsigned long)mm);
		targets->count++;
	}
	spin_unlock(&targets->lock);

	if (err)
		kfree(target);
	return err;
}

static bool has_v1_hierarchy(const struct mt_cgroups *cgroups)
{
	unsigned int i;

	for (i = 0; i < cgroups->count; i++)
		if (cgroups->hierarchies[i] != MT_UNIFIED_HIERARCHY)
			return true;
	return false;
}

int mt_targets_set_cgroups(struct mt_targets *targets, const struct mt_cgroups *cgroups)
{
	const struct mt_cgroup *cgroup = &cgroups->cgroup;
	size_t length = strnlen(cgroup->path, sizeof(cgroup->path));

	if (cgroup->path[0] != '/' || length > MT_MAX_CGROUP_LENGTH)
		return -EINVAL;
	if (!cgroups->count || cgroups->count > MT_MAX_HIERARCHIES)
		return -EINVAL;
	if (targets->cgroup_length || targets->whole_machine)
		return -EINVAL;
	if (has_v1_hierarchy(cgroups)) {
		targets->joined = vzalloc(BITS_TO_LONGS(PID_MAX_LIMIT) * sizeof(long));
		if (!targets->joined)
			return -ENOMEM;
	}
	targets->cgroups = *cgroups;
	smp_store_release(&targets->cgroup_length, length);
	return 0;
}

static bool follows_cgroup(const struct mt_targets *targets)
{
	return smp_load_acquire(&targets->cgroup_length);
}

static bool follows_hierarchy(const struct mt_targets *targets, u32 hierarchy)
{
	unsigned int i;

	for (i = 0; i < targets->cgroups.count; i++)
		if (targets->cgroups.hierarchies[i] == hierarchy)
			return true;
	return false;
}

/* By path, because a service's cgroup is made anew at each start. */
static bool is_within_cgroup(const struct mt_targets *targets, const char *path)
{
	const char *wanted = targets->cgroups.cgroup.path;
	size_t length = targets->cgroup_length;

	if (strncmp(path, wanted, length))
		return false;
	return !strcmp(wanted, "/") || !path[length] || path[length] == '/';
}

/*
 * A module cannot ask where a task is in a v1 hierarchy that has no controller,
 * as systemd's has none: the links are under css_set_lock, which is not
 * exported. But a process gets into a v1 cgroup only by a move or by a fork, so
 * those are noted. Leaving is not, since a member that leaves stays traced.
 */
void mt_targets_note_move(struct mt_targets *targets, struct task_struct *task, u32 hierarchy,
			  const char *path)
{
	if (!follows_cgroup(targets) || hierarchy == MT_UNIFIED_HIERARCHY)
		return;
	if (follows_hierarchy(targets, hierarchy) && is_within_cgroup(targets, path))
		set_bit(task_tgid_nr(task), targets->joined);
}

static bool has_joined(const struct mt_targets *targets, struct task_struct *task)
{
	return targets->joined && test_bit(task_tgid_nr(task), targets->joined);
}

/* This also overwrites the bit of the last process that had the pid, so an exit need not. */
void mt_targets_note_fork(struct mt_targets *targets, struct task_struct *parent,
			  struct task_struct *child)
{
	if (follows_cgroup(targets) && targets->joined && !same_thread_group(parent, child))
		assign_bit(task_tgid_nr(child), targets->joined, has_joined(targets, parent));
}

static noinline bool is_in_unified_cgroup(const struct mt_targets *targets)
{
	char path[MT_CGROUP_PATH_BYTES] = "";

	if (!follows_hierarchy(targets, MT_UNIFIED_HIERARCHY))
		return false;
	compat_current_cgroup_path(path, sizeof(path));
	return is_within_cgroup(targets, path);
}

int mt_target_adopt(struct mt_targets *targets)
{
	if (!follows_cgroup(targets) || !can_be_traced(targets, current))
		return 0;
	if (!has_joined(targets, current) && !is_in_unified_cgroup(targets))
		return 0;
	return mt_target_add(targets, task_tgid(current), current->mm, GFP_ATOMIC);
}

/* It may have been removed since the caller found it. */
static void move_target(struct mt_targets *targets, struct target *target,
			const struct mm_struct *mm)
{
	spin_lock(&targets->lock);
	if (hash_hashed(&target->mm_node)) {
		hash_del(&target->mm_node);
		hash_add(targets->by_mm, &target->mm_node, (unsigned long)mm);
	}
	WRITE_ONCE(target->mm, mm);
	spin_unlock(&targets->lock);
}

void mt_target_set_mm(struct mt_targets *targets, struct task_struct *task)
{
	struct target *target;

	rcu_read_lock();
	target = find_target(targets, task_tgid(task));
	if (target && READ_ONCE(target->mm) != task->mm)
		move_target(targets, target, task->mm);
	rcu_read_unlock();
}

void mt_target_remove(struct mt_targets *targets, struct pid *pid)
{
	struct target *target;

	rcu_read_lock();
	spin_lock(&targets->lock);
	target = find_target(targets, pid);
	if (target) {
		hash_del_rcu(&target->node);
		hash_del(&target->mm_node);
		targets->count--;
		put_pid(target->pid);
		kfree_rcu(target, rcu);
	}
	spin_unlock(&targets->lock);
	rcu_read_unlock();
}

void mt_targets_free(struct mt_targets *targets)
{
	struct hlist_node *next;
	struct target *target;
	unsigned int bucket;

	hash_for_each_safe(targets->by_pid, bucket, next, target, node) {
		put_pid(target->pid);
		kfree(target);
	}
	vfree(targets->joined);
	put_pid(targets->reader);
}
