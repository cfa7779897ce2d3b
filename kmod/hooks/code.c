// SPDX-License-Identifier: GPL-2.0-or-later
/* The code that traced processes map. */
#include "hooks/hooks.h"

/* How many calls the kretprobe can follow at once. They can be preempted. */
#define MAX_ACTIVE (256 + 4 * num_online_cpus())

static bool is_code(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_EXEC;
}

static void describe_vma(struct mt_event *event, struct mt_tracer *tracer, struct task_struct *task,
			 struct vm_area_struct *vma)
{
	struct mt_origin origin = mt_origin_of(vma);

	mt_event_init(event, MT_CODE, tracer, task);
	event->arg.code.address = vma->vm_start;
	event->arg.code.size = vma->vm_end - vma->vm_start;
	event->arg.code.offset = origin.offset;
	event->arg.code.object = mt_object_find_or_add(&tracer->objects, origin.vma);
	event->arg.code.copied = origin.vma != vma;
	/* An exec maps the new program before its own record is written. */
	event->arg.code.image = compat_exec_count(task);
}

static int on_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (void *)regs_get_kernel_argument(regs, 0);
	struct mt_kretprobe_call *call;

	if (vma->vm_mm != current->mm || !(is_code(vma) || mt_is_new_segment(vma)))
		return MT_IGNORE_CALL;
	call = mt_kretprobe_enter_traced(instance);
	if (!call)
		return MT_IGNORE_CALL;
	call->vma = vma;
	return MT_FOLLOW_CALL;
}

static bool has_copied_breakpoints(struct mt_tracer *tracer, const struct mt_code *code)
{
	struct mt_object *object;
	bool has_probes;

	rcu_read_lock();
	object = mt_object_by_id(&tracer->objects, code->object);
	has_probes = object && READ_ONCE(object->has_probes);
	rcu_read_unlock();
	return code->copied && has_probes;
}

/* A copy is held although its object is ready: the reader must take the breakpoints out of it. */
static void record_code(struct mt_tracer *tracer, struct vm_area_struct *vma)
{
	struct mt_event event;

	mt_target_set_mm(&tracer->targets, current);
	describe_vma(&event, tracer, current, vma);
	if (mt_emit(tracer, &event, NULL, MT_LOSS_OTHER))
		mt_hold_on_return(tracer, has_copied_breakpoints(tracer, &event.arg.code) ?
						  MT_HOLD_ALWAYS :
						  event.arg.code.object);
	/* After the record, so that stacks which are written anew come after it too. */
	mt_walker_invalidate(&tracer->walker, current->mm);
}

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_call(instance);

	if (mt_is_new_segment(call->vma))
		mt_record_segment(call->tracer, call->vma);
	if (is_code(call->vma))
		record_code(call->tracer, call->vma);
	return 0;
}

static void record_code_at(struct mt_tracer *tracer, u64 address)
{
	struct vm_area_struct *vma = find_vma(current->mm, address);

	if (vma && vma->vm_start <= address && is_code(vma))
		record_code(tracer, vma);
}

void mt_code_remapped(struct mt_tracer *tracer, u64 address)
{
	/* A handler cannot wait for the lock. */
	if (!mmap_read_trylock(current->mm)) {
		mt_find_code_on_return(tracer, address);
		return;
	}
	record_code_at(tracer, address);
	mmap_read_unlock(current->mm);
}

void mt_code_find(struct mt_tracer *tracer, u64 address)
{
	if (mmap_read_lock_killable(current->mm))
		return;
	record_code_at(tracer, address);
	mmap_read_unlock(current->mm);
}

/*
 * perf_event_mmap() hears of every mapping that is made or made executable,
 * whether by a system call or by exec, with the mmap lock held.
 */
int mt_code_start(struct mt_tracer *tracer)
{
	static const struct mt_kretprobe_spec spec = { "perf_event_mmap", on_entry, on_return };
	int err = mt_kretprobe_register(tracer, MT_CODE_KRETPROBE, &spec, MAX_ACTIVE);

	return err ? mt_hook_failed(tracer, spec.symbol, err) : 0;
}

int mt_code_describe(struct mt_tracer *tracer, struct task_struct *task, struct mm_struct *mm)
{
	struct vm_area_struct *vma;
	struct mt_event event;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	for (vma = find_vma(mm, 0); vma; vma = find_vma(mm, vma->vm_end)) {
		if (!is_code(vma))
			continue;
		describe_vma(&event, tracer, task, vma);
		mt_emit_waiting(tracer, &event, NULL, MT_LOSS_OTHER);
	}
	mmap_read_unlock(mm);
	mt_walker_invalidate(&tracer->walker, mm);
	return 0;
}
