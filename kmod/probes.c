// SPDX-License-Identifier: GPL-2.0-or-later
/* The uprobes that the reader asks for, a batch for each file. */
#include "memtrace.h"

#include <linux/file.h>

struct probe {
	struct compat_uprobe uprobe;
	struct batch *batch;
	struct mt_probe spec;
};

struct batch {
	struct list_head node;
	struct mt_session *session;
	struct mt_object *object; /* keeps the inode and its mount alive */
	unsigned int nr_registered;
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

static int dispatch(struct mt_session *session, struct mt_thread *thread,
		    const struct mt_probe *spec, struct pt_regs *regs)
{
	switch (spec->action) {
	case MT_PROBE_ACQUIRE:
		if (!mt_call_acquire(session, thread, spec, regs) &&
		    !(spec->flags & MT_PROBE_OWN_RETURNS))
			return COMPAT_SKIP_RETURN;
		break;
	case MT_PROBE_RELEASE:
		mt_call_release(session, thread, spec, regs);
		break;
	case MT_PROBE_RETURN:
		mt_call_return(session, thread, regs, false);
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

	if (!is_live(probe->batch))
		return 0;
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
	return dispatch(session, thread, &probe->spec, regs);
}

static int on_return(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, unsigned long function,
					   struct pt_regs *regs))
{
	struct batch *batch = probe_of(consumer)->batch;
	struct mt_thread *thread = is_live(batch) ? mt_thread_find(batch->session) : NULL;

	if (thread)
		mt_call_return(batch->session, thread, regs, true);
	return 0;
}

static bool wants_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	struct batch *batch = probe_of(consumer)->batch;

	/* In a file that has been rewritten, it could land inside an instruction. */
	return mt_object_is_current(batch->object) && mt_traces_mm(batch->session, mm);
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
	return spec->action != MT_PROBE_RELEASE || spec->block_arg;
}

static int register_next(struct batch *batch, const struct mt_probe __user *specs)
{
	struct probe *probe = &batch->probes[batch->nr_registered];
	struct mt_probe *spec = &probe->spec;
	int err;

	if (copy_from_user(spec, &specs[batch->nr_registered], sizeof(*spec)))
		return -EFAULT;
	if (!is_valid(spec) || spec->file_offset >= batch->object->size)
		return -EINVAL;
	probe->batch = batch;
	probe->uprobe.consumer.handler = on_hit;
	probe->uprobe.consumer.filter = wants_breakpoint;
	if (spec->action == MT_PROBE_ACQUIRE && !(spec->flags & MT_PROBE_OWN_RETURNS))
		probe->uprobe.consumer.ret_handler = on_return;
	err = compat_uprobe_register(&probe->uprobe, batch->object->inode, spec->file_offset);
	if (err)
		return err;
	batch->nr_registered++;
	batch->session->nr_probes++;
	return 0;
}

/* Remove the batches on a list. */
static void remove_batches(struct list_head *batches)
{
	struct batch *batch, *next;

	if (list_empty(batches))
		return;
	list_for_each_entry(batch, batches, node) {
		WRITE_ONCE(batch->live, false);
		batch->session->nr_probes -= batch->nr_registered;
		while (batch->nr_registered) {
			struct probe *probe = &batch->probes[--batch->nr_registered];

			compat_uprobe_unregister(&probe->uprobe, batch->object->inode,
						 probe->spec.file_offset);
		}
	}
	uprobe_unregister_sync();
	list_for_each_entry_safe(batch, next, batches, node)
		kvfree(batch);
	INIT_LIST_HEAD(batches);
}

/* The kernel keeps one copy of a probed instruction for each inode and offset. */
static void remove_older_versions(struct mt_session *session, const struct mt_object *object)
{
	struct batch *batch, *next;
	LIST_HEAD(older);

	list_for_each_entry_safe(batch, next, &session->batches, node)
		if (batch->object != object && batch->object->inode == object->inode)
			list_move(&batch->node, &older);
	remove_batches(&older);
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
	struct batch *batch;
	LIST_HEAD(added);
	int err = 0;

	if (!(session->setup.flags & MT_SETUP_HEAP))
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
	list_add(&batch->node, &added);

	remove_older_versions(session, object);
	while (!err && batch->nr_registered < request->count)
		err = register_next(batch, u64_to_user_ptr(request->probes));
	if (err) {
		remove_batches(&added);
		return err;
	}
	list_splice(&added, &session->batches);
	WRITE_ONCE(batch->live, true);
	return 0;
}

void mt_probes_stop(struct mt_session *session)
{
	remove_batches(&session->batches);
}
