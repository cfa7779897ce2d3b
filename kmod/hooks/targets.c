// SPDX-License-Identifier: GPL-2.0-or-later
/* Which processes a recording traces. */
#include "hooks/hooks.h"

#include <linux/pid_namespace.h>

struct target {
	struct hlist_node node;
	struct rcu_head rcu;
	struct pid *pid; /* of the thread group, which an exec from any thread keeps */
	const struct mm_struct *mm; /* only compared; NULL until the exec that is waited for */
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

bool mt_traces_mm(struct mt_targets *targets, const struct mm_struct *mm)
{
	struct target *target;
	unsigned int bucket;

	if (mm == current->mm && mt_traces(targets, current))
		return true;
	if (targets->whole_machine)
		return mm != current->mm && mm != targets->reader_mm;

	rcu_read_lock();
	hash_for_each_rcu(targets->by_pid, bucket, target, node) {
		if (READ_ONCE(target->mm) == mm) {
			rcu_read_unlock();
			return true;
		}
	}
	rcu_read_unlock();
	return false;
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

	spin_lock(&targets->lock);
	if (mt_has_target(targets, pid)) {
		err = -EEXIST;
	} else if (targets->count == MT_MAX_TASKS) {
		err = -ENOSPC;
	} else {
		target->pid = get_pid(pid);
		hash_add_rcu(targets->by_pid, &target->node, (unsigned long)pid);
		targets->count++;
	}
	spin_unlock(&targets->lock);

	if (err)
		kfree(target);
	return err;
}

int mt_targets_set_cgroup(struct mt_targets *targets, const struct mt_cgroup *cgroup)
{
	size_t length = strnlen(cgroup->path, sizeof(cgroup->path));

	if (cgroup->path[0] != '/' || length > MT_MAX_CGROUP_LENGTH || targets->cgroup_length ||
	    targets->whole_machine)
		return -EINVAL;
	targets->cgroup = *cgroup;
	smp_store_release(&targets->cgroup_length, length);
	return 0;
}

/* By path, because a service's cgroup is made anew at each start. */
static noinline bool is_in_cgroup(const char *wanted, size_t length)
{
	char path[MT_CGROUP_PATH_BYTES] = "";

	compat_current_cgroup_path(path, sizeof(path));
	if (strncmp(path, wanted, length))
		return false;
	return !strcmp(wanted, "/") || !path[length] || path[length] == '/';
}

int mt_target_adopt(struct mt_targets *targets)
{
	size_t length = smp_load_acquire(&targets->cgroup_length);

	if (!length || !can_be_traced(targets, current) ||
	    !is_in_cgroup(targets->cgroup.path, length))
		return 0;
	return mt_target_add(targets, task_tgid(current), current->mm, GFP_ATOMIC);
}

void mt_target_set_mm(struct mt_targets *targets, struct task_struct *task)
{
	struct target *target;

	rcu_read_lock();
	target = find_target(targets, task_tgid(task));
	if (target)
		WRITE_ONCE(target->mm, task->mm);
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
	put_pid(targets->reader);
}
