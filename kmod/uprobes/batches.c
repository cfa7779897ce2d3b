// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding and removing the uprobes that the reader asks for, a batch for each file. */
#include "uprobes/uprobes.h"

#include <linux/file.h>

struct job {
	struct work_struct work;
	int (*run)(struct list_head *batches);
	struct list_head *batches;
	int result;
};

static void run_job(struct work_struct *work)
{
	struct job *job = container_of(work, struct job, work);

	job->result = job->run(job->batches);
}

/* A reader that is being killed cannot write to other processes, and would leave breakpoints. */
static int run_in_worker(int (*run)(struct list_head *batches), struct list_head *batches)
{
	struct job job = { .run = run, .batches = batches };

	INIT_WORK_ONSTACK(&job.work, run_job);
	queue_work(system_long_wq, &job.work);
	flush_work(&job.work);
	destroy_work_on_stack(&job.work);
	return job.result;
}

/* Unregistering waits for the handlers that are running, so those must not wait for the reader. */
static int run_unregistering(struct mt_tracer *tracer, int (*run)(struct list_head *batches),
			     struct list_head *batches)
{
	int result;

	WRITE_ONCE(tracer->probes_changing, true);
	mt_rings_suspend_waits(&tracer->rings, true);
	result = run_in_worker(run, batches);
	mt_rings_suspend_waits(&tracer->rings, false);
	WRITE_ONCE(tracer->probes_changing, false);
	return result;
}

static int register_batches(struct list_head *batches)
{
	struct mt_batch *batch;
	int err;

	list_for_each_entry(batch, batches, node) {
		for (; batch->nr_registered < batch->count; batch->nr_registered++) {
			err = mt_uprobe_register(&batch->probes[batch->nr_registered]);
			if (err)
				return err;
			mt_holds_note_loading(batch->tracer);
		}
	}
	return 0;
}

static void unregister_batch(struct mt_batch *batch)
{
	for (; batch->nr_registered; batch->nr_registered--)
		mt_uprobe_unregister(&batch->probes[batch->nr_registered - 1]);
}

static int unregister_unmapped(struct list_head *batches)
{
	struct mt_batch *batch;

	list_for_each_entry(batch, batches, node)
		unregister_batch(batch);
	uprobe_unregister_sync();
	return 0;
}

/*
 * Once a process's files have no uprobe, the kernel may forget that it had any, and then gives
 * SIGTRAP to a thread that has only just hit a breakpoint. Where a TLB flush interrupts no other
 * CPU, as on arm64, nothing waits for such a thread. So each file keeps an anchor until we have.
 */
static int unregister_running(struct list_head *batches)
{
	struct mt_batch *batch;

	list_for_each_entry(batch, batches, node) {
		batch->is_anchored = batch->nr_registered &&
				     !mt_uprobe_register_idle(&batch->anchor, batch->object->inode,
							      batch->probes[0].spec.file_offset);
		unregister_batch(batch);
	}
	compat_await_breakpoint_traps();
	list_for_each_entry(batch, batches, node)
		if (batch->is_anchored)
			compat_uprobe_unregister(&batch->anchor, batch->object->inode,
						 batch->probes[0].spec.file_offset);
	uprobe_unregister_sync();
	return 0;
}

static void remove_batches(struct mt_tracer *tracer, struct list_head *batches,
			   int (*unregister)(struct list_head *batches))
{
	struct mt_batch *batch, *next;

	if (list_empty(batches))
		return;
	list_for_each_entry(batch, batches, node) {
		WRITE_ONCE(batch->live, false);
		tracer->nr_probes -= batch->count;
	}
	run_unregistering(tracer, unregister, batches);
	list_for_each_entry_safe(batch, next, batches, node)
		kvfree(batch);
	INIT_LIST_HEAD(batches);
}

void mt_batches_forget(struct mt_tracer *tracer, const struct mt_object *object)
{
	struct mt_batch *batch, *next;
	LIST_HEAD(chosen);

	list_for_each_entry_safe(batch, next, &tracer->batches, node)
		if (batch->object == object)
			list_move(&batch->node, &chosen);
	remove_batches(tracer, &chosen, unregister_unmapped);
}

/* The kernel keeps one copy of a probed instruction for each inode and offset. */
static void remove_older_versions(struct mt_tracer *tracer, const struct mt_object *object)
{
	struct mt_batch *batch, *next;
	LIST_HEAD(chosen);

	list_for_each_entry_safe(batch, next, &tracer->batches, node)
		if (batch->object != object && batch->object->inode == object->inode)
			list_move(&batch->node, &chosen);
	remove_batches(tracer, &chosen, unregister_running);
}

void mt_batches_stop(struct mt_tracer *tracer)
{
	WRITE_ONCE(tracer->probes_stopped, true);
	mt_guard_debugged(tracer);
	remove_batches(tracer, &tracer->batches, unregister_running);
}

static bool has_valid_arguments(const struct mt_probe *spec)
{
	return spec->size_arg <= MT_MAX_PROBE_ARG && spec->count_arg <= MT_MAX_PROBE_ARG &&
	       spec->block_arg <= MT_MAX_PROBE_ARG && spec->result_arg <= MT_MAX_PROBE_ARG &&
	       spec->heap_arg <= MT_MAX_PROBE_ARG && spec->buffer_arg <= MT_MAX_PROBE_ARG;
}

static bool is_valid(const struct mt_probe *spec, const struct mt_object *object)
{
	if (spec->flags & ~MT_PROBE_FLAGS || memchr_inv(spec->reserved, 0, sizeof(spec->reserved)))
		return false;
	if (spec->file_offset >= (u64)object->size || !has_valid_arguments(spec))
		return false;
	switch (spec->action) {
	case MT_PROBE_ACQUIRE:
		return spec->type >= MT_MALLOC && spec->type <= MT_REALLOC;
	case MT_PROBE_ANNOTATION:
		return spec->type >= MT_ITEM_ALLOC && spec->type <= MT_COUNTED;
	case MT_PROBE_RELEASE:
		return spec->block_arg;
	case MT_PROBE_HEAP:
		return spec->type >= MT_HEAP_DESTROY && spec->type <= MT_HEAP_DEFAULT &&
		       spec->heap_arg;
	default:
		return spec->action < MT_NR_PROBE_ACTIONS;
	}
}

static int copy_specs(struct mt_batch *batch, const struct mt_probe __user *specs)
{
	unsigned int i;

	for (i = 0; i < batch->count; i++) {
		struct mt_uprobe *probe = &batch->probes[i];

		probe->batch = batch;
		if (copy_from_user(&probe->spec, &specs[i], sizeof(probe->spec)))
			return -EFAULT;
		if (!is_valid(&probe->spec, batch->object))
			return -EINVAL;
	}
	return 0;
}

static struct mt_object *object_of_fd(struct mt_tracer *tracer, int fd)
{
	struct file *file = fget(fd);
	struct mt_object *object;

	if (!file)
		return ERR_PTR(-EBADF);
	object = mt_object_by_inode(&tracer->objects, d_real_inode(file->f_path.dentry));
	fput(file);
	return object && mt_object_is_current(object) ? object : ERR_PTR(-ESTALE);
}

static struct mt_batch *create_batch(struct mt_tracer *tracer, const struct mt_probes *request)
{
	struct mt_object *object = object_of_fd(tracer, request->fd);
	struct mt_batch *batch;

	if (IS_ERR(object))
		return ERR_CAST(object);
	if (!request->count)
		return ERR_PTR(-EINVAL);
	if (request->count > MT_MAX_PROBES - tracer->nr_probes)
		return ERR_PTR(-ENOSPC);
	batch = kvzalloc(struct_size(batch, probes, request->count), GFP_KERNEL);
	if (!batch)
		return ERR_PTR(-ENOMEM);
	batch->tracer = tracer;
	batch->object = object;
	batch->count = request->count;
	tracer->nr_probes += batch->count;
	return batch;
}

int mt_batch_add(struct mt_tracer *tracer, const struct mt_probes *request)
{
	struct mt_batch *batch;
	LIST_HEAD(added);
	int err;

	if (!mt_traces_heap(tracer))
		return -EINVAL;
	batch = create_batch(tracer, request);
	if (IS_ERR(batch))
		return PTR_ERR(batch);
	list_add(&batch->node, &added);

	remove_older_versions(tracer, batch->object);
	WRITE_ONCE(batch->object->has_probes, true);
	err = copy_specs(batch, u64_to_user_ptr(request->probes));
	if (!err)
		err = run_in_worker(register_batches, &added);
	if (err) {
		remove_batches(tracer, &added, unregister_running);
		return err;
	}
	list_splice(&added, &tracer->batches);
	smp_store_mb(batch->live, true);
	if (READ_ONCE(batch->object->was_missed))
		mt_count_loss(&tracer->rings, MT_LOSS_HOLD);
	return 0;
}

/* What gives blocks back is spread first, so that none is seen taken and then missed being freed. */
enum round { RELEASES, RESIZES, ALLOCATIONS, NR_ROUNDS };

static enum round round_of(const struct mt_probe *spec)
{
	if (spec->action == MT_PROBE_ACQUIRE)
		return spec->block_arg ? RESIZES : ALLOCATIONS;
	return spec->type == MT_ITEM_ALLOC ? ALLOCATIONS : RELEASES;
}

static int spread_round(struct list_head *batches, enum round round)
{
	struct mt_batch *batch;
	unsigned int i;
	int err;

	list_for_each_entry(batch, batches, node) {
		for (i = 0; i < batch->count; i++) {
			if (round_of(&batch->probes[i].spec) != round)
				continue;
			err = mt_uprobe_spread(&batch->probes[i]);
			if (err)
				return err;
		}
	}
	return 0;
}

static int spread_batches(struct list_head *batches)
{
	enum round round;
	int err = 0;

	for (round = RELEASES; round < NR_ROUNDS && !err; round++)
		err = spread_round(batches, round);
	uprobe_unregister_sync();
	return err;
}

int mt_batches_spread(struct mt_tracer *tracer)
{
	if (list_empty(&tracer->batches))
		return 0;
	return run_unregistering(tracer, spread_batches, &tracer->batches);
}
