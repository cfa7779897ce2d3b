// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Taking a probe's breakpoint out of a copy of its code, where it would be fatal.
 *
 * With CONFIG_PROC_MEM_FORCE_PTRACE, the reader cannot write there itself. This is no general way
 * round that: it replaces only a breakpoint, in private code that a traced process has copied.
 */
#include "hooks/hooks.h"

#include <linux/sched/mm.h>
#include <linux/sched/task.h>

static int check_is_copy(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma;
	bool is_copy;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	vma = find_vma(mm, address);
	is_copy = vma && vma->vm_start <= address &&
		  (vma->vm_flags & (VM_EXEC | VM_MAYSHARE)) == VM_EXEC &&
		  mt_origin_of(vma).vma != vma;
	mmap_read_unlock(mm);
	return is_copy ? 0 : -EINVAL;
}

static int replace_breakpoint(struct task_struct *task, unsigned long address, u8 original)
{
	u8 byte;

	if (access_process_vm(task, address, &byte, sizeof(byte), FOLL_FORCE) != sizeof(byte))
		return -EFAULT;
	if (byte != ARCH_BREAKPOINT)
		return -EINVAL;
	if (!access_process_vm(task, address, &original, sizeof(original), FOLL_FORCE | FOLL_WRITE))
		return -EFAULT;
	return 0;
}

static int unbreak_process(struct pid *pid, const struct mt_unbreak *request)
{
	struct mm_struct *mm;
	struct task_struct *task = mt_get_live_thread(pid, &mm);
	int err;

	if (!task)
		return -ESRCH;
	err = check_is_copy(mm, request->address);
	if (!err)
		err = replace_breakpoint(task, request->address, request->original);
	mmput(mm);
	put_task_struct(task);
	return err;
}

int mt_code_unbreak(struct mt_tracer *tracer, const struct mt_unbreak *request)
{
	struct pid *pid;
	int err = -ESRCH;

	if (!mt_traces_heap(tracer) || memchr_inv(request->reserved, 0, sizeof(request->reserved)))
		return -EINVAL;
	pid = find_get_pid(request->pid);
	if (pid && (tracer->targets.whole_machine || mt_has_target(&tracer->targets, pid)))
		err = unbreak_process(pid, request);
	put_pid(pid);
	return err;
}
