// SPDX-License-Identifier: GPL-2.0-or-later
/* The code that traced processes map. */
#include "hooks/hooks.h"

/* How many calls the kretprobe can follow at once. They can be preempted. */
#define MAX_ACTIVE (256 + 4 * num_possible_cpus())

static bool is_code(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_EXEC;
}

static void describe_vma(struct mt_event *event, struct mt_tracer *tracer, struct task_struct *task,
			 struct vm_area_struct *vma)
{
	mt_event_init(event, MT_CODE, tracer, task);
	event->arg.code.address = vma->vm_start;
	event->arg.code.size = vma->vm_end - vma->vm_start;
	event->arg.code.offset = vma->vm_file ? vma->vm_pgoff << PAGE_SHIFT : 0;
	event->arg.code.object = mt_object_find_or_add(&tracer->objects, vma);
	/* An exec maps the new program before its own record is written. */
	event->arg.code.image = task->self_exec_id;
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

static int on_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_call(instance);
	struct mt_tracer *tracer = call->tracer;
	struct mt_event event;

	if (mt_is_new_segment(call->vma))
		mt_record_segment(tracer, call->vma);
	if (!is_code(call->vma))
		return 0;
	mt_target_set_mm(&tracer->targets, current);
	describe_vma(&event, tracer, current, call->vma);
	if (mt_emit(tracer, &event, NULL, MT_LOSS_OTHER))
		mt_hold_on_return(tracer, event.arg.code.object);
	/* After the record, so that stacks which are written anew come after it too. */
	mt_walker_invalidate(&tracer->walker, current->mm);
	return 0;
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
