// SPDX-License-Identifier: GPL-2.0-or-later
/* A recording's life, from open to close. */
#include "session/session.h"

#include <linux/pid_namespace.h>

/* Guards the list, and makes checking for a rival heap recording one step with joining it. */
static DEFINE_MUTEX(sessions_lock);
static LIST_HEAD(sessions);

struct mt_session *mt_session_create(void)
{
	struct mt_session *session = kzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return NULL;
	session->tracer = mt_tracer_create();
	if (!session->tracer) {
		kfree(session);
		return NULL;
	}
	mutex_init(&session->lock);
	INIT_LIST_HEAD(&session->node);
	return session;
}

static int check_setup(struct mt_setup *setup)
{
	if (setup->flags & ~(MT_SETUP_MACHINE | MT_SETUP_HEAP) || setup->reserved)
		return -EINVAL;
	if (setup->cpu_period && setup->cpu_period < MT_MIN_CPU_PERIOD)
		return -EINVAL;
	if (setup->cpu_period > S64_MAX || setup->fault_period > S64_MAX ||
	    setup->sample_bytes > MT_MAX_SAMPLE_BYTES)
		return -EINVAL;
	return mt_rings_plan(setup);
}

static bool records_heap(const struct mt_tracer *tracer)
{
	return mt_traces_heap(tracer) && !mt_rings_stopped(&tracer->rings);
}

/* Refuse to record the heap of @pid, or of all if it is NULL, if another session does. */
static int check_rivals(struct mt_tracer *tracer, const struct pid *pid)
{
	struct mt_session *other;

	list_for_each_entry(other, &sessions, node) {
		struct mt_targets *theirs = &other->tracer->targets;

		if (other->tracer == tracer || !records_heap(tracer) ||
		    !records_heap(other->tracer))
			continue;
		if (theirs->whole_machine || !pid || mt_has_target(theirs, pid)) {
			tracer->failure.other_reader =
				pid_nr_ns(theirs->reader, tracer->targets.pid_ns);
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
	list_for_each(node, &sessions)
		count++;
	if (count == MT_MAX_RECORDINGS)
		err = -EUSERS;
	else if (session->tracer->targets.whole_machine)
		err = check_rivals(session->tracer, NULL);
	if (!err)
		list_add(&session->node, &sessions);
	mutex_unlock(&sessions_lock);
	return err;
}

/* The hooks that must be in place before any process is attached to. */
static int follow_processes(struct mt_tracer *tracer)
{
	int err;

	mt_threads_publish(&tracer->threads);
	err = mt_holds_refill(tracer);
	if (err)
		return err;
	err = mt_tasks_start(tracer);
	if (err)
		return err;
	return mt_code_start(tracer);
}

/* Unless the request itself is bad, a failure stops the session for good. */
int mt_session_setup(struct mt_session *session, struct mt_setup *setup)
{
	struct mt_tracer *tracer = session->tracer;
	int err = check_setup(setup);

	if (err)
		return err;
	/* Before anything is allocated, so that the limit on recordings limits their memory. */
	mt_tracer_configure(tracer, setup);
	err = join_sessions(session);
	if (!err)
		err = mt_tracer_allocate(tracer);
	if (!err)
		err = follow_processes(tracer);
	if (err) {
		mt_session_stop(session);
		return err;
	}
	*setup = tracer->setup;
	smp_store_release(&session->ready, true);
	return 0;
}

static int attach_unless_taken(struct mt_tracer *tracer, struct pid *pid, bool at_exec)
{
	int err;

	if (pid == tracer->targets.reader)
		return -EINVAL;
	if (mutex_lock_killable(&sessions_lock))
		return -EINTR;
	err = check_rivals(tracer, pid);
	if (!err)
		err = mt_task_attach(tracer, pid, at_exec);
	mutex_unlock(&sessions_lock);
	return err;
}

int mt_session_attach(struct mt_session *session, const struct mt_attach *attach)
{
	struct pid *pid;
	int err;

	if (attach->flags & ~MT_ATTACH_AT_EXEC)
		return -EINVAL;
	pid = find_get_pid(attach->pid);
	if (!pid)
		return -ESRCH;
	err = attach_unless_taken(session->tracer, pid, attach->flags & MT_ATTACH_AT_EXEC);
	put_pid(pid);
	if (err)
		return err;
	return mt_batches_spread(session->tracer);
}

int mt_session_start(struct mt_session *session)
{
	struct mt_tracer *tracer = session->tracer;
	int err;

	if (session->started)
		return -EALREADY;
	mt_oom_start(tracer);
	err = mt_syscalls_start(tracer);
	if (!err)
		err = mt_sampling_start(tracer);
	if (err) {
		mt_session_stop(session);
		return err;
	}
	session->started = true;
	return 0;
}

int mt_session_forget(struct mt_session *session, const struct mt_forget *request)
{
	struct mt_tracer *tracer = session->tracer;
	struct mt_object *object = mt_object_unlink(&tracer->objects, request);

	if (IS_ERR(object))
		return PTR_ERR(object);
	mt_batches_forget(tracer, object);
	mt_object_destroy(&tracer->objects, object);
	return 0;
}

int mt_session_beat(struct mt_session *session, struct mt_beat *beat)
{
	if (beat->flags & ~(u64)(MT_BEAT_ALIVE | MT_BEAT_LOADING | MT_BEAT_SCANNING))
		return -EINVAL;
	if (beat->flags & MT_BEAT_LOADING)
		mt_holds_note_loading(session->tracer);
	if (beat->flags & MT_BEAT_SCANNING)
		mt_holds_note_scanning(session->tracer);
	mt_rings_beat(&session->tracer->rings, beat);
	mt_kretprobes_add_misses(session->tracer, beat->lost);
	mt_kmem_add_losses(session->tracer, beat->lost);
	return 0;
}

void mt_session_stop(struct mt_session *session)
{
	struct mt_tracer *tracer = session->tracer;

	if (mt_rings_stopped(&tracer->rings))
		return;
	/* First, because removing a uprobe waits for the handlers that sleep in it. */
	mt_rings_stop(&tracer->rings);
	/* Once exits go unseen, an entry could be taken for a new task's. */
	mt_threads_withdraw(&tracer->threads);

	mt_kmem_stop(tracer->kmem);
	mt_batches_stop(tracer);
	mt_sampled_stop(tracer->sampled);
	if (session->started)
		mt_sampling_stop(tracer);
	mt_kretprobes_stop(tracer);
	mt_tasks_stop(tracer);
	mt_holds_stop(tracer);
}

void mt_session_destroy(struct mt_session *session)
{
	mt_session_stop(session);
	if (!list_empty(&session->node)) {
		mutex_lock(&sessions_lock);
		list_del(&session->node);
		mutex_unlock(&sessions_lock);
		/* Another recording's walk may still be in the table of threads. */
		synchronize_rcu();
	}
	mt_kmem_free(session->tracer->kmem);
	mt_tracer_put(session->tracer);
	kfree(session);
}
