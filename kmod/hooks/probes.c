// SPDX-License-Identifier: GPL-2.0-or-later
/* The uprobes that the reader asks for, a batch for each file. */
#include "memtrace.h"

#include <linux/file.h>

struct probe {
	struct compat_uprobe uprobe;
	struct batch *batch;
	struct mt_probe spec;
	struct compat_uprobe twin; /* for spread_probe() */
};

struct batch {
	struct list_head node;
	struct mt_session *session;
	struct mt_object *object; /* keeps the inode and its mount alive */
	unsigned int count, nr_registered;
	bool live; /* with only some probes in place, a block's release could go unseen */
	struct probe probes[];
};

static struct probe *probe_of(struct uprobe_consumer *consumer)
{
	return container_of(consumer, struct probe, uprobe.consumer);
}

static bool is_live(const struct batch *batch)
{
	return READ_ONCE(batch->live) && !READ_ONCE(batch->session->stopped);
}

static void count_trap(struct mt_session *session)
{
	u64 *traps = &session->cpus[raw_smp_processor_id()]->traps;

	WRITE_ONCE(*traps, READ_ONCE(*traps) + 1);
}

static int on_acquire(struct mt_thread *thread, const struct probe *probe, struct pt_regs *regs)
{
	const struct batch *batch = probe->batch;
	enum mt_call_mode mode = is_live(batch) ? MT_CALL_RECORD : MT_CALL_MUTED;

	/* Where skipping is spelt REMOVE, it would be taken at its word if the filter agreed. */
	if (COMPAT_SKIP_RETURN && mode == MT_CALL_RECORD && batch->session->sampled &&
	    probe->uprobe.consumer.ret_handler && mt_object_is_current(batch->object))
		mode = MT_CALL_SKIPPABLE;
	return mt_call_acquire(batch->session, thread, &probe->spec, regs, mode) ?
		       0 :
		       COMPAT_SKIP_RETURN;
}

static int dispatch(struct mt_thread *thread, const struct probe *probe, struct pt_regs *regs)
{
	struct mt_session *session = probe->batch->session;
	const struct mt_probe *spec = &probe->spec;

	/* Unless the batch is live, only keep track of the calls, which have return probes all the same. */
	if (unlikely(!is_live(probe->batch)) && spec->action != MT_PROBE_ACQUIRE &&
	    spec->action != MT_PROBE_RETURN)
		return 0;
	switch (spec->action) {
	case MT_PROBE_ACQUIRE:
		return on_acquire(thread, probe, regs);
	case MT_PROBE_RELEASE:
		mt_call_release(session, thread, spec, regs);
		break;
	case MT_PROBE_RETURN:
		mt_call_return(session, thread, regs, false);
		break;
	case MT_PROBE_ANNOTATION:
		mt_annotate(session, spec->type, regs);
		break;
	case MT_PROBE_EXIT:
		mt_hold(session, MT_HOLD_EXIT);
		break;
	}
	return 0;
}

static int on_hit(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, struct pt_regs *regs))
{
	struct probe *probe = probe_of(consumer);
	struct mt_session *session = probe->batch->session;
	struct mt_thread *thread;

	thread = mt_thread_find(session);
	if (unlikely(!thread)) {
		/* The breakpoint is someone else's, or was inherited. */
		if (!mt_traces(session, current))
			return UPROBE_HANDLER_REMOVE;
		thread = mt_thread_create(session);
	}
	if (unlikely(!thread)) {
		mt_count_loss(session, MT_LOSS_HEAP);
		return 0;
	}
	count_trap(session);
	return dispatch(thread, probe, regs);
}

static int on_return(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, unsigned long function,
					   struct pt_regs *regs))
{
	struct batch *batch = probe_of(consumer)->batch;
	struct mt_thread *thread = mt_thread_find(batch->session);

	if (!thread)
		return 0;
	count_trap(batch->session);
	mt_call_return(batch->session, thread, regs, true);
	return 0;
}

static bool batch_wants(const struct batch *batch, const struct mm_struct *mm)
{
	bool changing = !READ_ONCE(batch->live) || READ_ONCE(batch->session->unprobing);

	/* In a file that has been rewritten, it could land inside an instruction. */
	if (!mt_object_is_current(batch->object))
		return false;
	/* A child that is being forked is not yet a target, and must not be left with only some. */
	return mt_traces_mm(batch->session, mm) || (changing && compat_mm_is_unborn(mm));
}

static bool wants_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	return batch_wants(probe_of(consumer)->batch, mm);
}

static bool is_valid(const struct mt_probe *spec)
{
	if (spec->action >= MT_NR_PROBE_ACTIONS || spec->flags & ~MT_PROBE_FLAGS ||
	    memchr_inv(spec->reserved, 0, sizeof(spec->reserved)) ||
	    spec->file_offset > LLONG_MAX || spec->size_arg > MT_MAX_PROBE_ARG ||
	    spec->count_arg > MT_MAX_PROBE_ARG || spec->block_arg > MT_MAX_PROBE_ARG ||
	    spec->result_arg > MT_MAX_PROBE_ARG)
		return false;
	if (spec->action == MT_PROBE_ACQUIRE)
		return spec->type >= MT_MALLOC && spec->type <= MT_REALLOC;
	if (spec->action == MT_PROBE_ANNOTATION)
		return spec->type >= MT_ITEM_ALLOC && spec->type <= MT_COUNTED;
	return spec->action != MT_PROBE_RELEASE || spec->block_arg;
}

static int fill_probe(struct batch *batch, struct probe *probe, const struct mt_probe __user *from)
{
	struct mt_probe *spec = &probe->spec;

	if (copy_from_user(spec, from, sizeof(*spec)))
		return -EFAULT;
	if (!is_valid(spec) || spec->file_offset >= batch->object->size)
		return -EINVAL;
	probe->batch = batch;
	probe->uprobe.consumer.handler = on_hit;
	probe->uprobe.consumer.filter = wants_breakpoint;
	if (spec->action == MT_PROBE_ACQUIRE && !(spec->flags & MT_PROBE_OWN_RETURNS))
		probe->uprobe.consumer.ret_handler = on_return;
	return 0;
}

static long register_batch(void *context)
{
	struct batch *batch = context;

	for (; batch->nr_registered < batch->count; batch->nr_registered++) {
		struct probe *probe = &batch->probes[batch->nr_registered];
		int err = compat_uprobe_register(&probe->uprobe, batch->object->inode,
						 probe->spec.file_offset);

		if (err)
			return err;
	}
	return 0;
}

static long unregister_batches(void *batches)
{
	struct batch *batch;

	list_for_each_entry(batch, (struct list_head *)batches, node) {
		while (batch->nr_registered) {
			struct probe *probe = &batch->probes[--batch->nr_registered];

			compat_uprobe_unregister(&probe->uprobe, batch->object->inode,
						 probe->spec.file_offset);
		}
	}
	uprobe_unregister_sync();
	return 0;
}

struct errand {
	struct work_struct work;
	long (*run)(void *context);
	void *context;
	long result;
};

static void run_errand(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	errand->result = errand->run(errand->context);
}

/* A task that is being killed cannot write to other processes, and would leave breakpoints. */
static long run_unkillably(long (*run)(void *context), void *context)
{
	struct errand errand = { .run = run, .context = context };

	INIT_WORK_ONSTACK(&errand.work, run_errand);
	queue_work(system_long_wq, &errand.work);
	flush_work(&errand.work);
	destroy_work_on_stack(&errand.work);
	return errand.result;
}

static long run_unprobing(struct mt_session *session, long (*run)(void *context), void *context)
{
	long result;

	WRITE_ONCE(session->unprobing, true);
	wake_up_all(&session->task_wait);
	result = run_unkillably(run, context);
	WRITE_ONCE(session->unprobing, false);
	return result;
}

static void remove_batches(struct mt_session *session, struct list_head *batches)
{
	struct batch *batch, *next;

	if (list_empty(batches))
		return;
	list_for_each_entry(batch, batches, node) {
		WRITE_ONCE(batch->live, false);
		session->nr_probes -= batch->count;
	}
	run_unprobing(session, unregister_batches, batches);
	list_for_each_entry_safe(batch, next, batches, node)
		kvfree(batch);
	INIT_LIST_HEAD(batches);
}

/* Remove the probes of @object itself, or else those of the other versions of its file. */
static void remove_versions(struct mt_session *session, const struct mt_object *object, bool itself)
{
	struct batch *batch, *next;
	LIST_HEAD(chosen);

	list_for_each_entry_safe(batch, next, &session->batches, node)
		if (batch->object->inode == object->inode && (batch->object == object) == itself)
			list_move(&batch->node, &chosen);
	remove_batches(session, &chosen);
}

static struct mt_object *object_of_fd(struct mt_session *session, int fd)
{
	struct file *file = fget(fd);
	struct mt_object *object;

	if (!file)
		return ERR_PTR(-EBADF);
	object = mt_object_by_inode(session, d_real_inode(file->f_path.dentry));
	fput(file);
	return object && mt_object_is_current(object) ? object : ERR_PTR(-ESTALE);
}

int mt_probes_add(struct mt_session *session, const struct mt_probes *request)
{
	struct mt_object *object = object_of_fd(session, request->fd);
	const struct mt_probe __user *specs = u64_to_user_ptr(request->probes);
	struct batch *batch;
	LIST_HEAD(added);
	unsigned int i;
	int err = 0;

	if (!mt_traces_heap(session))
		return -EINVAL;
	if (IS_ERR(object))
		return PTR_ERR(object);
	if (request->count > MT_MAX_PROBES - session->nr_probes || !request->count)
		return request->count ? -ENOSPC : -EINVAL;
	batch = kvzalloc(struct_size(batch, probes, request->count), GFP_KERNEL);
	if (!batch)
		return -ENOMEM;
	batch->session = session;
	batch->object = object;
	batch->count = request->count;
	session->nr_probes += batch->count;
	list_add(&batch->node, &added);

	/* The kernel keeps one copy of a probed instruction for each inode and offset. */
	remove_versions(session, object, false);
	for (i = 0; !err && i < batch->count; i++)
		err = fill_probe(batch, &batch->probes[i], &specs[i]);
	if (!err)
		err = run_unkillably(register_batch, batch);
	if (err) {
		remove_batches(session, &added);
		return err;
	}
	list_splice(&added, &session->batches);
	WRITE_ONCE(batch->live, true);
	return 0;
}

/* A breakpoint goes only if every handler says so. */
static int on_twin_hit(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer,
					     struct pt_regs *regs))
{
	return UPROBE_HANDLER_REMOVE;
}

static bool twin_wants_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	return batch_wants(container_of(consumer, struct probe, twin.consumer)->batch, mm);
}

/* Only registering sets breakpoints in code that is mapped already, and they outlast the twin. */
static int spread_probe(struct probe *probe)
{
	struct inode *inode = probe->batch->object->inode;
	int err;

	probe->twin.consumer =
		(struct uprobe_consumer){ .handler = on_twin_hit, .filter = twin_wants_breakpoint };
	err = compat_uprobe_register(&probe->twin, inode, probe->spec.file_offset);
	if (!err)
		compat_uprobe_unregister(&probe->twin, inode, probe->spec.file_offset);
	return err;
}

/* What gives blocks back comes first, so that none is seen taken and then missed being freed. */
static unsigned int spreading_round(const struct mt_probe *spec)
{
	if (spec->action == MT_PROBE_ACQUIRE)
		return spec->block_arg ? 1 : 2;
	return spec->type == MT_ITEM_ALLOC ? 2 : 0;
}

static long spread_batches(void *batches)
{
	unsigned int round, i;
	struct batch *batch;
	int err = 0;

	for (round = 0; round < 3; round++)
		list_for_each_entry(batch, (struct list_head *)batches, node)
			for (i = 0; !err && i < batch->count; i++)
				if (spreading_round(&batch->probes[i].spec) == round)
					err = spread_probe(&batch->probes[i]);
	uprobe_unregister_sync();
	return err;
}

/* Extend the probes to a process that has just been attached to. */
int mt_probes_spread(struct mt_session *session)
{
	return list_empty(&session->batches) ?
		       0 :
		       run_unprobing(session, spread_batches, &session->batches);
}

void mt_probes_costs(struct mt_session *session, struct mt_costs *costs)
{
	u64 time;
	unsigned int cpu;

	*costs = (struct mt_costs){};
	for (cpu = 0; cpu < session->setup.nr_rings; cpu++) {
		costs->traps += READ_ONCE(session->cpus[cpu]->traps);
		time = READ_ONCE(session->cpus[cpu]->trap_time);
		costs->trap_time = min_not_zero(costs->trap_time, time);
	}
}

void mt_probes_forget(struct mt_session *session, const struct mt_object *object)
{
	remove_versions(session, object, true);
}

void mt_probes_stop(struct mt_session *session)
{
	WRITE_ONCE(session->unprobed, true);
	remove_batches(session, &session->batches);
}
