// SPDX-License-Identifier: GPL-2.0-or-later
/* A recording's life, from open to the last reference. */
#include "memtrace.h"

#include <linux/pid_namespace.h>
#include <linux/vmalloc.h>

/* Guards the list, and makes checking for a rival heap recording one step with joining it. */
static DEFINE_MUTEX(sessions_lock);
LIST_HEAD(mt_sessions);

static void wake_reader(struct irq_work *work)
{
	wake_up_interruptible(&container_of(work, struct mt_session, wake_work)->reader_wait);
}

struct mt_session *mt_session_create(void)
{
	struct mt_session *session = kvzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	mutex_init(&session->lock);
	spin_lock_init(&session->tables_lock);
	kref_init(&session->ref);
	INIT_LIST_HEAD(&session->node);
	INIT_LIST_HEAD(&session->batches);
	INIT_LIST_HEAD(&session->spare_holds);
	init_waitqueue_head(&session->reader_wait);
	init_waitqueue_head(&session->task_wait);
	init_irq_work(&session->wake_work, wake_reader);
	mt_sampling_init(session);
	session->reader = get_task_pid(current, PIDTYPE_TGID);
	session->reader_mm = current->mm;
	/* The pid keeps its namespace alive. */
	session->pid_ns = ns_of_pid(session->reader);
	return session;
}

static void free_session(struct kref *ref)
{
	struct mt_session *session = container_of(ref, struct mt_session, ref);
	unsigned int cpu;

	/* Here and not at the stop, which a held task's last write can outlast. */
	irq_work_sync(&session->wake_work);
	mt_threads_free(session);
	mt_targets_free(session);
	mt_objects_free(session);
	for (cpu = 0; session->cpus && cpu < nr_cpu_ids && session->cpus[cpu]; cpu++) {
		mt_ring_free(&session->cpus[cpu]->ring);
		kvfree(session->cpus[cpu]);
	}
	kfree(session->cpus);
	vfree(session->tails);
	vfree(session->sampled);
	put_pid(session->reader);
	kvfree(session);
}

void mt_session_put(struct mt_session *session)
{
	kref_put(&session->ref, free_session);
}

int mt_hook_failed(struct mt_session *session, const char *hook, int err)
{
	strscpy_pad(session->failure.hook, hook, sizeof(session->failure.hook));
	return err;
}

static int check_setup(const struct mt_setup *setup)
{
	u64 bytes = (u64)setup->ring_bytes * nr_cpu_ids;

	if (setup->flags & ~(MT_SETUP_MACHINE | MT_SETUP_HEAP) || setup->reserved ||
	    !is_power_of_2(setup->ring_bytes) || setup->ring_bytes < MT_MIN_RING_BYTES ||
	    (setup->cpu_period && setup->cpu_period < MT_MIN_CPU_PERIOD) ||
	    setup->cpu_period > S64_MAX || setup->fault_period > S64_MAX ||
	    setup->sample_bytes > MT_MAX_SAMPLE_BYTES)
		return -EINVAL;
	if (bytes > MT_MAX_RINGS_BYTES || bytes >> PAGE_SHIFT > totalram_pages() / 4)
		return -E2BIG;
	return 0;
}

/* What a failure leaves behind, free_session() takes. */
static int allocate_buffers(struct mt_session *session)
{
	struct mt_setup *setup = &session->setup;
	unsigned int cpu;

	setup->nr_rings = nr_cpu_ids;
	setup->ring_offset = PAGE_ALIGN(nr_cpu_ids * sizeof(*session->tails));
	setup->ring_stride = mt_ring_area(setup->ring_bytes);

	session->tails = vmalloc_user(setup->ring_offset);
	session->cpus = kcalloc(nr_cpu_ids, sizeof(*session->cpus), GFP_KERNEL);
	if (!session->tails || !session->cpus)
		return -ENOMEM;
	for (cpu = 0; cpu < nr_cpu_ids; cpu++) {
		session->cpus[cpu] = kvzalloc(sizeof(struct mt_cpu), GFP_KERNEL);
		if (!session->cpus[cpu] ||
		    mt_ring_init(&session->cpus[cpu]->ring, setup->ring_bytes,
				 &session->tails[cpu].tail))
			return -ENOMEM;
		session->cpus[cpu]->number = cpu;
	}
	if (setup->sample_bytes) {
		session->sampled = vzalloc(sizeof(*session->sampled));
		if (!session->sampled)
			return -ENOMEM;
	}
	return mt_objects_init(session);
}

static bool records_heap(const struct mt_session *session)
{
	return mt_traces_heap(session) && !READ_ONCE(session->stopped);
}

/* Refuse to record the heap of @pid, or of all if it is NULL, if another session does. */
static int check_rivals(struct mt_session *session, const struct pid *pid)
{
	struct mt_session *other;

	list_for_each_entry(other, &mt_sessions, node) {
		if (other == session || !records_heap(session) || !records_heap(other))
			continue;
		if (mt_traces_machine(other) || !pid || mt_has_target(other, pid)) {
			session->failure.other_reader = pid_nr_ns(other->reader, session->pid_ns);
			return -EBUSY;
		}
	}
	return 0;
}

static int join_sessions(struct mt_session *session)
{
	unsigned int count = 0;
	struct list_head *node;
	int err = 0;

	mutex_lock(&sessions_lock);
	list_for_each(node, &mt_sessions)
		count++;
	if (count == MT_MAX_RECORDINGS)
		err = -EUSERS;
	else if (mt_traces_machine(session))
		err = check_rivals(session, NULL);
	if (!err)
		list_add_rcu(&session->node, &mt_sessions);
	mutex_unlock(&sessions_lock);
	return err;
}

/* Unless the request itself is bad, a failure stops the session for good. */
int mt_session_setup(struct mt_session *session, struct mt_setup *setup)
{
	int err = check_setup(setup);

	if (err)
		return err;
	session->setup = *setup;
	session->last_beat = jiffies;
	err = join_sessions(session);
	if (!err)
		err = allocate_buffers(session);
	if (!err)
		err = mt_holds_refill(session);
	if (!err)
		err = mt_tasks_start(session);
	if (err) {
		mt_session_stop(session);
		return err;
	}
	*setup = session->setup;
	smp_store_release(&session->ready, true);
	return 0;
}

int mt_session_attach(struct mt_session *session, const struct mt_attach *attach)
{
	struct pid *pid;
	int err = -EINVAL;

	if (attach->flags & ~MT_ATTACH_AT_EXEC)
		return -EINVAL;
	pid = find_get_pid(attach->pid);
	if (!pid)
		return -ESRCH;
	if (pid != session->reader && !mutex_lock_killable(&sessions_lock)) {
		err = check_rivals(session, pid);
		if (!err)
			err = mt_task_attach(session, pid, attach->flags & MT_ATTACH_AT_EXEC);
		mutex_unlock(&sessions_lock);
	}
	put_pid(pid);
	return err ?: mt_probes_spread(session);
}

int mt_session_start(struct mt_session *session)
{
	int err;

	if (session->started)
		return -EALREADY;
	session->started = true;
	mt_oom_start(session);
	err = mt_syscalls_start(session);
	if (!err)
		err = mt_sampling_start(session);
	if (err)
		mt_session_stop(session);
	return err;
}

/* The rings stay readable. */
void mt_session_stop(struct mt_session *session)
{
	if (session->stopped)
		return;
	/* First, because removing a uprobe waits for the handlers that sleep in it. */
	WRITE_ONCE(session->stopped, true);
	wake_up_all(&session->task_wait);

	mt_probes_stop(session);
	if (session->started)
		mt_sampling_stop(session);
	mt_kretprobes_stop(session);
	mt_tasks_stop(session);
	mt_holds_stop(session);
}

void mt_session_close(struct mt_session *session)
{
	mt_session_stop(session);
	if (!list_empty(&session->node)) {
		mutex_lock(&sessions_lock);
		list_del_rcu(&session->node);
		mutex_unlock(&sessions_lock);
		synchronize_rcu();
	}
	mt_session_put(session);
}
