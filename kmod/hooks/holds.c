// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Holding a process until the reader has probed the code that it just mapped,
 * or has had a last look at it.
 *
 * New code is noticed where nothing may sleep, so the wait must be put off
 * until the task heads back to user mode. task_work_add() does that, but few
 * kernels export it. The last fput() of a file does the same with the file's
 * release method, and pins the module meanwhile. So a tracer keeps some spare
 * files, which no process ever sees, and drops one for each hold.
 */
#include "hooks/hooks.h"

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>

#define SPARE_HOLDS 128
#define HOLD_RECHECK (HZ / 50)
#define NO_OBJECT_BUT_EXIT (MT_HOLD_ALWAYS + 1)

struct hold {
	struct list_head node;
	struct file *file;
	struct mt_tracer *tracer; /* counted */
	const struct task_struct *task; /* NULL while spare */
	u64 remapped; /* an address to look for code at instead, or 0 */
	u32 object; /* or NO_OBJECT_BUT_EXIT */
};

static bool holds_processes(const struct mt_tracer *tracer)
{
	return mt_traces_heap(tracer) && !tracer->targets.whole_machine;
}

/* How long a hold may last. None passes MT_LONGEST_START_WAIT. */
enum patience { BRIEF, WHILE_SCANNING, WHILE_LOADING, LONG };

static bool is_resumed(const struct mt_tracer *tracer, const struct mt_event *hold,
		       enum patience patience)
{
	if (READ_ONCE(tracer->resumed_until) >= hold->time || mt_rings_stopped(&tracer->rings))
		return true;
	/* This kind sleeps in a uprobe handler, which the reader may now be waiting for. */
	return hold->arg.hold.reason == MT_HOLD_EXIT && patience == BRIEF &&
	       READ_ONCE(tracer->probes_changing);
}

void mt_holds_note_loading(struct mt_tracer *tracer)
{
	WRITE_ONCE(tracer->loading_until, jiffies + MT_WAIT_JIFFIES);
}

void mt_holds_note_scanning(struct mt_tracer *tracer)
{
	WRITE_ONCE(tracer->scanning_until, jiffies + MT_WAIT_JIFFIES);
}

static bool waits_longer(const struct mt_tracer *tracer, enum patience patience)
{
	if (patience == WHILE_SCANNING)
		return time_before(jiffies, READ_ONCE(tracer->scanning_until));
	return patience == LONG || (patience == WHILE_LOADING &&
				    time_before(jiffies, READ_ONCE(tracer->loading_until)));
}

static bool has_time_left(const struct mt_tracer *tracer, enum patience patience,
			  unsigned long since)
{
	u64 longest = patience == WHILE_SCANNING ? MT_LONGEST_EXIT_WAIT : MT_LONGEST_START_WAIT;

	if (waits_longer(tracer, patience))
		return time_before(jiffies, since + nsecs_to_jiffies(longest));
	return time_before(jiffies, since + MT_WAIT_JIFFIES);
}

/* Returns false if the task runs on without the reader's answer. */
static bool wait_for_resume(struct mt_tracer *tracer, const struct mt_event *hold,
			    enum patience patience, unsigned long since)
{
	WRITE_ONCE(tracer->rings.urgent, true);
	wake_up_interruptible(&tracer->rings.reader_wait);
	while (mt_rings_may_wait(&tracer->rings) && has_time_left(tracer, patience, since))
		if (wait_event_killable_timeout(tracer->rings.writer_wait,
						is_resumed(tracer, hold, patience), HOLD_RECHECK))
			return true;
	return is_resumed(tracer, hold, patience) || fatal_signal_pending(current);
}

static bool awaits_reader(struct mt_tracer *tracer, u32 id)
{
	struct mt_object *object;
	bool awaits;

	if (id == MT_HOLD_ALWAYS)
		return true;
	rcu_read_lock();
	object = mt_object_by_id(&tracer->objects, id);
	awaits = object && !READ_ONCE(object->ready);
	rcu_read_unlock();
	return awaits;
}

/* Returns false if current runs on without an answer. */
static bool hold_current(struct mt_tracer *tracer, enum mt_hold_reason reason, bool is_failure,
			 enum patience patience)
{
	bool is_behind = READ_ONCE(tracer->resumed_until) < READ_ONCE(tracer->overdue_hold) &&
			 !waits_longer(tracer, patience);
	unsigned long since = jiffies;
	struct mt_event event;

	if (!holds_processes(tracer))
		return true;
	mt_event_init(&event, MT_HOLD, tracer, current);
	event.arg.hold.reason = reason;
	event.arg.hold.status = is_failure;
	event.text[MT_TEXT_HOLD_PATH] = (struct mt_text){};
	if (!mt_emit_waiting(tracer, &event, NULL, MT_LOSS_HOLD) || is_behind)
		return false;
	if (wait_for_resume(tracer, &event, patience, since))
		return true;
	WRITE_ONCE(tracer->overdue_hold, event.time);
	return false;
}

/* That is a loss only if the object gets probes, so mt_batch_add() counts it. */
static void run_on_without(struct mt_tracer *tracer, u32 id)
{
	struct mt_object *object;

	if (id == MT_HOLD_ALWAYS) {
		mt_count_loss(&tracer->rings, MT_LOSS_HOLD);
		return;
	}
	rcu_read_lock();
	object = mt_object_by_id(&tracer->objects, id);
	/* Either mt_batch_add() sees this, or current sees its probes live. */
	if (object)
		smp_store_mb(object->was_missed, true);
	rcu_read_unlock();
}

void mt_holds_resume(struct mt_tracer *tracer, u64 time)
{
	WRITE_ONCE(tracer->resumed_until, time);
	wake_up_all(&tracer->rings.writer_wait);
	mt_holds_refill(tracer);
}

/* A program starts from its exec up to its first call of an allocator. */
static enum patience patience_for_code(struct mt_tracer *tracer, u32 id)
{
	/* Running on would kill a process that has copied breakpoints. */
	if (id == MT_HOLD_ALWAYS)
		return LONG;
	if (!READ_ONCE(tracer->targets.has_launched) || !thread_group_empty(current) ||
	    mt_thread_find(&tracer->threads))
		return BRIEF;
	return mt_is_launched(&tracer->targets) ? LONG : WHILE_LOADING;
}

static void hold_for_code(struct mt_tracer *tracer, u32 id)
{
	if (awaits_reader(tracer, id) &&
	    !hold_current(tracer, MT_HOLD_CODE, false, patience_for_code(tracer, id)))
		run_on_without(tracer, id);
}

/* Runs on the held task's way to user mode; or in any task, for a spare that was never used. */
static int hold_release(struct inode *inode, struct file *file)
{
	struct hold *hold = file->private_data;

	if (hold->task == current && !(current->flags & PF_EXITING)) {
		mt_holds_refill(hold->tracer);
		if (hold->remapped)
			mt_code_find(hold->tracer, hold->remapped);
		else if (hold->object == NO_OBJECT_BUT_EXIT)
			hold_current(hold->tracer, MT_HOLD_EXIT, false, WHILE_SCANNING);
		else
			hold_for_code(hold->tracer, hold->object);
	}
	mt_tracer_put(hold->tracer);
	kfree(hold);
	return 0;
}

static const struct file_operations hold_fops = {
	.owner = THIS_MODULE,
	.release = hold_release,
};

static struct hold *take_spare(struct mt_tracer *tracer)
{
	struct hold *hold;

	spin_lock(&tracer->holds_lock);
	hold = list_first_entry_or_null(&tracer->spare_holds, struct hold, node);
	if (hold) {
		list_del(&hold->node);
		tracer->nr_spare_holds--;
	}
	spin_unlock(&tracer->holds_lock);
	return hold;
}

static bool try_to_put_off(struct mt_tracer *tracer, u32 object, u64 remapped)
{
	struct hold *hold = take_spare(tracer);

	if (!hold)
		return false;
	hold->task = current;
	hold->object = object;
	hold->remapped = remapped;
	fput(hold->file);
	return true;
}

static void put_off(struct mt_tracer *tracer, u32 object, u64 remapped)
{
	if (!try_to_put_off(tracer, object, remapped))
		mt_count_loss(&tracer->rings, MT_LOSS_HOLD);
}

/* A long wait must not be within the uprobe handler: whoever changes any uprobe would wait for it. */
void mt_hold_for_last_look(struct mt_tracer *tracer, bool is_failure)
{
	if (is_failure || !waits_longer(tracer, WHILE_SCANNING) ||
	    !try_to_put_off(tracer, NO_OBJECT_BUT_EXIT, 0))
		hold_current(tracer, MT_HOLD_EXIT, is_failure, BRIEF);
}

void mt_hold_on_return(struct mt_tracer *tracer, u32 object)
{
	if (holds_processes(tracer) && awaits_reader(tracer, object))
		put_off(tracer, object, 0);
}

void mt_find_code_on_return(struct mt_tracer *tracer, u64 address)
{
	if (holds_processes(tracer))
		put_off(tracer, MT_HOLD_ALWAYS, address);
}

static int add_spare(struct mt_tracer *tracer)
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
	hold->tracer = tracer;
	kref_get(&tracer->ref);

	/* Under the lock, either this sees the stop or mt_holds_stop() sees the spare. */
	spin_lock(&tracer->holds_lock);
	stopped = mt_rings_stopped(&tracer->rings);
	if (!stopped) {
		list_add(&hold->node, &tracer->spare_holds);
		tracer->nr_spare_holds++;
	}
	spin_unlock(&tracer->holds_lock);
	if (stopped)
		fput(file);
	return 0;
}

int mt_holds_refill(struct mt_tracer *tracer)
{
	int err = 0;

	while (!err && holds_processes(tracer) && !mt_rings_stopped(&tracer->rings) &&
	       READ_ONCE(tracer->nr_spare_holds) < SPARE_HOLDS)
		err = add_spare(tracer);
	return err;
}

void mt_holds_stop(struct mt_tracer *tracer)
{
	struct hold *hold;

	if (mt_objects_are_overdue(&tracer->objects))
		mt_count_loss(&tracer->rings, MT_LOSS_HOLD);
	for (hold = take_spare(tracer); hold; hold = take_spare(tracer))
		fput(hold->file);
}
