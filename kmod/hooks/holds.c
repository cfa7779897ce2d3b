// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holding a process until the reader has probed the code that it just mapped,
 * or has had a last look at it.
 *
 * New code is noticed where nothing may sleep, so the wait must be put off
 * until the task heads back to user mode. task_work_add() does that, but few
 * kernels export it. The last fput() of a file does the same with the file's
 * release method, and pins the module meanwhile. So a session keeps some spare
 * files, which no process ever sees, and drops one for each hold.
 */
#include "memtrace.h"

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>

#define SPARE_HOLDS 128
#define HOLD_RECHECK (HZ / 20)

struct hold {
	struct list_head node;
	struct file *file;
	struct mt_session *session; /* counted */
	const struct task_struct *task; /* NULL while spare */
	u32 object;
};

static bool holds_processes(const struct mt_session *session)
{
	return mt_traces_heap(session) && !mt_traces_machine(session);
}

static bool is_resumed(const struct mt_session *session, const struct mt_event *hold)
{
	return READ_ONCE(session->resumed_until) >= hold->time || READ_ONCE(session->stopped) ||
	       (hold->arg.hold.reason == MT_HOLD_EXIT && READ_ONCE(session->unprobing));
}

static bool wait_for_resume(struct mt_session *session, const struct mt_event *hold)
{
	unsigned long deadline = jiffies + MT_LONGEST_WAIT;

	WRITE_ONCE(session->urgent, true);
	wake_up_interruptible(&session->reader_wait);
	while (mt_may_wait(session) && time_before(jiffies, deadline))
		if (wait_event_killable_timeout(session->task_wait, is_resumed(session, hold),
						HOLD_RECHECK))
			return true;
	return is_resumed(session, hold) || fatal_signal_pending(current);
}

static bool awaits_reader(struct mt_session *session, u32 id)
{
	struct mt_object *object;
	bool awaits;

	rcu_read_lock();
	object = mt_object_by_id(session, id);
	awaits = object && !READ_ONCE(object->ready);
	rcu_read_unlock();
	return awaits;
}

void mt_hold(struct mt_session *session, enum mt_hold_reason reason)
{
	struct mt_event event;

	if (!holds_processes(session))
		return;
	mt_event_init(&event, MT_HOLD, session, current);
	event.arg.hold.reason = reason;
	event.text[0] = (struct mt_text){};
	if (mt_emit_waiting(session, &event, NULL, MT_LOSS_HOLD) &&
	    !wait_for_resume(session, &event))
		mt_count_loss(session, MT_LOSS_HOLD);
}

void mt_holds_resume(struct mt_session *session, u64 time)
{
	WRITE_ONCE(session->resumed_until, time);
	wake_up_all(&session->task_wait);
	mt_holds_refill(session);
}

static int hold_release(struct inode *inode, struct file *file)
{
	struct hold *hold = file->private_data;

	if (hold->task == current && !(current->flags & PF_EXITING)) {
		mt_holds_refill(hold->session);
		if (awaits_reader(hold->session, hold->object))
			mt_hold(hold->session, MT_HOLD_CODE);
	}
	mt_session_put(hold->session);
	kfree(hold);
	return 0;
}

static const struct file_operations hold_fops = {
	.owner = THIS_MODULE,
	.release = hold_release,
};

static struct hold *take_spare(struct mt_session *session)
{
	struct hold *hold;

	spin_lock(&session->tables_lock);
	hold = list_first_entry_or_null(&session->spare_holds, struct hold, node);
	if (hold) {
		list_del(&hold->node);
		session->nr_spare_holds--;
	}
	spin_unlock(&session->tables_lock);
	return hold;
}

/* Keep current out of user mode until the reader has dealt with @object. Never sleeps. */
void mt_hold_on_return(struct mt_session *session, u32 object)
{
	struct hold *hold;

	if (!holds_processes(session) || !awaits_reader(session, object))
		return;
	hold = take_spare(session);
	if (!hold) {
		mt_count_loss(session, MT_LOSS_HOLD);
		return;
	}
	hold->task = current;
	hold->object = object;
	fput(hold->file);
}

static int add_spare(struct mt_session *session)
{
	struct hold *hold = kzalloc(sizeof(*hold), GFP_KERNEL);
	struct file *file;
	bool stopped;

	if (!hold)
		return -ENOMEM;
	file = anon_inode_getfile("[memtrace hold]", &hold_fops, hold, O_RDONLY);
	if (IS_ERR(file)) {
		kfree(hold);
		return PTR_ERR(file);
	}
	hold->file = file;
	hold->session = session;
	kref_get(&session->ref);

	/* Under the lock, either this sees the stop or mt_holds_stop() sees the spare. */
	spin_lock(&session->tables_lock);
	stopped = READ_ONCE(session->stopped);
	if (!stopped) {
		list_add(&hold->node, &session->spare_holds);
		session->nr_spare_holds++;
	}
	spin_unlock(&session->tables_lock);
	if (stopped)
		fput(file);
	return 0;
}

int mt_holds_refill(struct mt_session *session)
{
	int err = 0;

	while (!err && holds_processes(session) && !READ_ONCE(session->stopped) &&
	       READ_ONCE(session->nr_spare_holds) < SPARE_HOLDS)
		err = add_spare(session);
	return err;
}

void mt_holds_stop(struct mt_session *session)
{
	struct hold *hold;

	while ((hold = take_spare(session)))
		fput(hold->file);
}
