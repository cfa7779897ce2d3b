// SPDX-License-Identifier: GPL-2.0-or-later
/* Which processes a session traces. A whole-machine session keeps no table. */
#include "memtrace.h"

#include <linux/pid_namespace.h>

struct target {
	struct hlist_node node;
	struct rcu_head rcu;
	struct pid *pid; /* of the thread group, which an exec from any thread keeps */
	const struct mm_struct *mm; /* only compared; NULL until the exec that is waited for */
};

static struct target *find_target(struct mt_session *session, const struct pid *pid)
{
	struct target *target;

	hash_for_each_possible_rcu(session->targets, target, node, (unsigned long)pid)
		if (target->pid == pid)
			break;
	return target;
}

bool mt_has_target(struct mt_session *session, const struct pid *pid)
{
	bool found;

	rcu_read_lock();
	found = find_target(session, pid);
	rcu_read_unlock();
	return found;
}

static bool is_visible_bystander(struct mt_session *session, struct task_struct *task)
{
	struct pid *pid = task_tgid(task);
	unsigned int level = session->pid_ns->level;

	return pid && pid != session->reader && !(task->flags & PF_KTHREAD) &&
	       pid->level >= level && pid->numbers[level].ns == session->pid_ns;
}

bool mt_traces(struct mt_session *session, struct task_struct *task)
{
	struct target *target;
	bool traced;

	rcu_read_lock();
	if (mt_traces_machine(session)) {
		traced = is_visible_bystander(session, task);
	} else {
		target = find_target(session, task_tgid(task));
		traced = target && (READ_ONCE(target->mm) || task->in_execve);
	}
	rcu_read_unlock();
	return traced;
}

/* Whether @mm should get breakpoints. The caller may be anyone: the reader, a debugger. */
bool mt_traces_mm(struct mt_session *session, const struct mm_struct *mm)
{
	struct target *target;
	unsigned int bucket;

	if (mm == current->mm && mt_traces(session, current))
		return true;
	if (mt_traces_machine(session))
		return mm != current->mm && mm != session->reader_mm;

	rcu_read_lock();
	hash_for_each_rcu(session->targets, bucket, target, node) {
		if (READ_ONCE(target->mm) == mm) {
			rcu_read_unlock();
			return true;
		}
	}
	rcu_read_unlock();
	return false;
}

int mt_target_add(struct mt_session *session, struct pid *pid, const struct mm_struct *mm,
		  gfp_t gfp)
{
	struct target *target;
	int err = 0;

	if (mt_traces_machine(session))
		return 0;
	target = kzalloc(sizeof(*target), gfp | __GFP_NOWARN);
	if (!target)
		return -ENOMEM;
	target->mm = mm;

	spin_lock(&session->tables_lock);
	if (mt_has_target(session, pid)) {
		err = -EEXIST;
	} else if (session->nr_targets == MT_MAX_TASKS) {
		err = -ENOSPC;
	} else {
		target->pid = get_pid(pid);
		hash_add_rcu(session->targets, &target->node, (unsigned long)pid);
		session->nr_targets++;
	}
	spin_unlock(&session->tables_lock);

	if (err)
		kfree(target);
	return err;
}

int mt_targets_set_cgroup(struct mt_session *session, const struct mt_cgroup *cgroup)
{
	size_t length = strnlen(cgroup->path, sizeof(cgroup->path));

	if (cgroup->path[0] != '/' || length > sizeof(cgroup->path) - 2 || session->cgroup_length ||
	    mt_traces_machine(session))
		return -EINVAL;
	session->cgroup = *cgroup;
	smp_store_release(&session->cgroup_length, length);
	return 0;
}

/* By path, because a service's cgroup is made anew at each start. */
static noinline bool is_in_cgroup(const char *wanted, size_t length)
{
	char path[MT_CGROUP_PATH_BYTES] = "";

	compat_current_cgroup_path(path, sizeof(path));
	return !strncmp(path, wanted, length) &&
	       (length == 1 || !path[length] || path[length] == '/');
}

/* Trace current if it is in the session's cgroup. */
void mt_target_adopt(struct mt_session *session)
{
	size_t length = smp_load_acquire(&session->cgroup_length);
	int err;

	if (!length || !is_visible_bystander(session, current) ||
	    !is_in_cgroup(session->cgroup.path, length))
		return;
	err = mt_target_add(session, task_tgid(current), current->mm, GFP_ATOMIC);
	if (err && err != -EEXIST)
		mt_count_loss(session, MT_LOSS_OTHER);
}

void mt_target_set_mm(struct mt_session *session, struct task_struct *task)
{
	struct target *target;

	rcu_read_lock();
	target = find_target(session, task_tgid(task));
	if (target)
		WRITE_ONCE(target->mm, task->mm);
	rcu_read_unlock();
}

void mt_target_remove(struct mt_session *session, struct pid *pid)
{
	struct target *target;

	rcu_read_lock();
	spin_lock(&session->tables_lock);
	target = find_target(session, pid);
	if (target) {
		hash_del_rcu(&target->node);
		session->nr_targets--;
		put_pid(target->pid);
		kfree_rcu(target, rcu);
	}
	spin_unlock(&session->tables_lock);
	rcu_read_unlock();
}

void mt_targets_free(struct mt_session *session)
{
	struct hlist_node *next;
	struct target *target;
	unsigned int bucket;

	hash_for_each_safe(session->targets, bucket, next, target, node) {
		put_pid(target->pid);
		kfree(target);
	}
}
