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

static bool is_in_private_copy(struct mm_struct *mm, unsigned long address)
{
	struct vm_area_struct *vma = find_vma(mm, address);

	return vma && vma->vm_start <= address &&
	       (vma->vm_flags & (VM_EXEC | VM_MAYSHARE)) == VM_EXEC && mt_origin_of(vma).vma != vma;
}

/* The caller holds the mmap lock, so what is written is what was checked. */
static int replace_breakpoint(struct mm_struct *mm, const struct mt_unbreak *request)
{
	unsigned long address = request->address;
	struct page *page;
	bool was_there;

	if (!is_in_private_copy(mm, address))
		return -EINVAL;
	if (compat_get_user_page_remote(mm, address, FOLL_FORCE | FOLL_WRITE, &page) != 1)
		return -EFAULT;
	was_there = arch_unbreak(page_address(page) + offset_in_page(address), request);
	set_page_dirty_lock(page);
	put_page(page);
	return was_there ? 0 : -EINVAL;
}

static int unbreak_space(struct mm_struct *mm, const struct mt_unbreak *request)
{
	int err;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	err = replace_breakpoint(mm, request);
	mmap_read_unlock(mm);
	return err;
}

int mt_code_unbreak(struct mt_tracer *tracer, const struct mt_unbreak *request)
{
	struct task_struct *task;
	struct mm_struct *mm;
	struct pid *pid;
	int err;

	if (!mt_traces_heap(tracer) || !arch_can_unbreak(request))
		return -EINVAL;
	pid = find_get_pid(request->pid);
	task = mt_get_live_thread(pid, &mm);
	put_pid(pid);
	if (!task)
		return -ESRCH;
	err = mt_traces(&tracer->targets, task) ? unbreak_space(mm, request) : -ESRCH;
	mmput(mm);
	put_task_struct(task);
	return err;
}
