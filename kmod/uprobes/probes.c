// SPDX-License-Identifier: GPL-2.0-or-later
/* One uprobe: its handlers, and which processes get its breakpoint. */
#include "uprobes/uprobes.h"

static struct mt_uprobe *probe_of(struct uprobe_consumer *consumer)
{
	return container_of(consumer, struct mt_uprobe, uprobe.consumer);
}

static bool is_live(const struct mt_batch *batch)
{
	return READ_ONCE(batch->live) && !mt_rings_stopped(&batch->tracer->rings);
}

static void count_trap(struct mt_tracer *tracer)
{
	this_cpu_inc(tracer->cpus->traps);
}

/*
 * On 6.12, a handler declines its return probe by returning UPROBE_HANDLER_REMOVE.
 * That also removes the breakpoint unless the filter still wants it, and
 * batch_wants() refuses a file that has been rewritten.
 */
static bool can_skip_return(const struct mt_uprobe *probe)
{
	return COMPAT_SKIP_RETURN && probe->uprobe.consumer.ret_handler &&
	       mt_object_is_current(probe->batch->object);
}

/* Calls get return probes even while the batch is not live, so they must be kept track of. */
static enum mt_call_mode call_mode(const struct mt_uprobe *probe)
{
	if (unlikely(!is_live(probe->batch)))
		return MT_CALL_MUTED;
	if (probe->batch->tracer->sampled && can_skip_return(probe))
		return MT_CALL_SKIPPABLE;
	return MT_CALL_RECORD;
}

/* While probes spread to a new process, its returns have theirs before its entries do. */
static bool always_ends_call(const struct mt_uprobe *probe)
{
	return probe->spec.flags & MT_PROBE_OWN_RETURNS && is_live(probe->batch) &&
	       !READ_ONCE(probe->batch->tracer->probes_changing);
}

static int dispatch(struct mt_thread *thread, const struct mt_uprobe *probe, struct pt_regs *regs)
{
	struct mt_tracer *tracer = probe->batch->tracer;
	const struct mt_probe *spec = &probe->spec;

	switch (spec->action) {
	case MT_PROBE_ACQUIRE:
		if (!mt_on_acquire(tracer, thread, spec, regs, call_mode(probe)))
			return COMPAT_SKIP_RETURN;
		break;
	case MT_PROBE_RETURN:
		/* A fiber that yields within a call may be resumed by a thread that knows nothing of it. */
		if (!mt_on_return_instruction(tracer, thread, spec, regs) &&
		    always_ends_call(probe))
			mt_count_loss(&tracer->rings, MT_LOSS_HEAP);
		break;
	case MT_PROBE_RELEASE:
		if (is_live(probe->batch))
			mt_on_release(tracer, thread, spec, regs);
		break;
	case MT_PROBE_REENTRY:
		thread->last_release.will_repeat = true;
		break;
	case MT_PROBE_HEAP:
		if (is_live(probe->batch))
			mt_on_heap_change(tracer, spec, regs);
		break;
	case MT_PROBE_ANNOTATION:
		if (is_live(probe->batch))
			mt_annotate(tracer, spec->type, regs);
		break;
	case MT_PROBE_EXIT:
		if (is_live(probe->batch))
			mt_hold_for_last_look(tracer, false);
		break;
	}
	return 0;
}

static struct mt_thread *create_thread(struct mt_tracer *tracer)
{
	struct mt_space *space = tracer->sampled ? mt_sampled_space(tracer->sampled) : NULL;
	struct mt_thread *thread;

	if (tracer->sampled && !space)
		return NULL;
	thread = mt_thread_create(&tracer->threads, tracer->setup.sample_bytes);
	if (thread)
		thread->space = space;
	return thread;
}

static int on_hit(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, struct pt_regs *regs))
{
	struct mt_uprobe *probe = probe_of(consumer);
	struct mt_tracer *tracer = probe->batch->tracer;
	struct mt_thread *thread = mt_thread_find(&tracer->threads);

	if (unlikely(!thread)) {
		/* The breakpoint is someone else's, or was inherited. */
		if (!mt_traces(&tracer->targets, current))
			return UPROBE_HANDLER_REMOVE;
		thread = create_thread(tracer);
	}
	if (unlikely(!thread)) {
		mt_count_loss(&tracer->rings, MT_LOSS_HEAP);
		return 0;
	}
	count_trap(tracer);
	return dispatch(thread, probe, regs);
}

static int on_return(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer, unsigned long function,
					   struct pt_regs *regs))
{
	struct mt_tracer *tracer = probe_of(consumer)->batch->tracer;
	struct mt_thread *thread = mt_thread_find(&tracer->threads);

	if (!thread)
		return 0;
	count_trap(tracer);
	mt_on_return_probe(tracer, thread, regs);
	return 0;
}

static bool batch_wants(const struct mt_batch *batch, const struct mm_struct *mm)
{
	bool changing = !READ_ONCE(batch->live) || READ_ONCE(batch->tracer->probes_changing);

	/* In a file that has been rewritten, a breakpoint could land inside an instruction. */
	if (!mt_object_is_current(batch->object))
		return false;
	if (mt_traces_mm(&batch->tracer->targets, mm))
		return true;
	/* A child that is being forked is not yet a target, and must not get only some probes. */
	return changing && compat_mm_is_unborn(mm);
}

static bool wants_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	return batch_wants(probe_of(consumer)->batch, mm);
}

int mt_uprobe_register(struct mt_uprobe *probe)
{
	const struct mt_probe *spec = &probe->spec;

	probe->uprobe.consumer.handler = on_hit;
	probe->uprobe.consumer.filter = wants_breakpoint;
	if (spec->action == MT_PROBE_ACQUIRE && !(spec->flags & MT_PROBE_OWN_RETURNS))
		probe->uprobe.consumer.ret_handler = on_return;
	return compat_uprobe_register(&probe->uprobe, probe->batch->object->inode,
				      spec->file_offset);
}

void mt_uprobe_unregister(struct mt_uprobe *probe)
{
	compat_uprobe_unregister(&probe->uprobe, probe->batch->object->inode,
				 probe->spec.file_offset);
}

/* The kernel removes a breakpoint only if every handler says so, so this leaves it to on_hit(). */
static int on_idle_hit(COMPAT_HANDLER_PARAMS(struct uprobe_consumer *consumer,
					     struct pt_regs *regs))
{
	return UPROBE_HANDLER_REMOVE;
}

static bool wants_no_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	return false;
}

int mt_uprobe_register_idle(struct compat_uprobe *idle, struct inode *inode, u64 offset)
{
	idle->consumer =
		(struct uprobe_consumer){ .handler = on_idle_hit, .filter = wants_no_breakpoint };
	return compat_uprobe_register(idle, inode, offset);
}

static bool spreader_wants_breakpoint(COMPAT_FILTER_PARAMS(consumer, mm))
{
	return batch_wants(container_of(consumer, struct mt_uprobe, spreader.consumer)->batch, mm);
}

/*
 * The kernel sets breakpoints in code that is mapped already only when a consumer
 * is registered. So register a second one, and unregister it at once: the
 * breakpoints stay wherever the first consumer's filter wants them.
 */
int mt_uprobe_spread(struct mt_uprobe *probe)
{
	struct inode *inode = probe->batch->object->inode;
	int err;

	probe->spreader.consumer = (struct uprobe_consumer){
		.handler = on_idle_hit,
		.filter = spreader_wants_breakpoint,
	};
	err = compat_uprobe_register(&probe->spreader, inode, probe->spec.file_offset);
	if (!err)
		compat_uprobe_unregister(&probe->spreader, inode, probe->spec.file_offset);
	return err;
}

void mt_probes_costs(struct mt_tracer *tracer, struct mt_costs *costs)
{
	unsigned int number;

	*costs = (struct mt_costs){};
	for_each_possible_cpu(number) {
		const struct mt_cpu *cpu = per_cpu_ptr(tracer->cpus, number);
		u64 trap_time = READ_ONCE(cpu->trap_time);

		costs->traps += READ_ONCE(cpu->traps);
		costs->trap_time = min_not_zero(costs->trap_time, trap_time);
	}
}
