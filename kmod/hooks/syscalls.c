// SPDX-License-Identifier: GPL-2.0-or-later
/* kretprobes on mmap, munmap, mremap, brk and shmdt, and the records of shmat. */
#include "hooks/hooks.h"

#include <asm/syscall.h>
#include <linux/mman.h>
#include <linux/moduleparam.h>

/* These calls sleep on the mmap lock, so the need grows with threads and not with CPUs. */
#define FEWEST_CALLS 16
#define MOST_CALLS 4096
static unsigned short max_calls = MOST_CALLS;
module_param(max_calls, ushort, 0644);
MODULE_PARM_DESC(max_calls, "Threads that a new recording can follow in each mapping call at once");

/* The numbers of their arguments. munmap and mremap take the old range as mmap takes its own. */
enum { ARG_ADDRESS = 1, ARG_LENGTH };
enum { MMAP_PROT = ARG_LENGTH + 1, MMAP_FLAGS, MMAP_FD, MMAP_OFFSET };
enum { MREMAP_NEW_LENGTH = ARG_LENGTH + 1, MREMAP_FLAGS };

static int on_mmap_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return mt_kretprobe_enter_traced(instance) ? MT_FOLLOW_CALL : MT_IGNORE_CALL;
}

/* Another thread may be given the range, and record that, before this call returns. */
static int on_unmap_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter_traced(instance);
	struct mt_event event;

	if (!call)
		return MT_IGNORE_CALL;
	if (atomic_read(&current->mm->mm_users) > 1) {
		mt_event_init(&event, MT_UNMAPPING, call->tracer, current);
		event.arg.map.address = arch_syscall_arg(ARG_ADDRESS);
		event.arg.map.size = arch_syscall_arg(ARG_LENGTH);
		mt_emit(call->tracer, &event, NULL, MT_LOSS_OTHER);
	}
	return MT_FOLLOW_CALL;
}

static int on_brk_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter_traced(instance);

	if (!call)
		return MT_IGNORE_CALL;
	call->old_break = READ_ONCE(current->mm->brk);
	return MT_FOLLOW_CALL;
}

static void begin_record(struct mt_event *event, enum mt_type type,
			 struct kretprobe_instance *instance, struct pt_regs *regs)
{
	unsigned long result = regs_return_value(regs);

	mt_event_init(event, type, mt_kretprobe_call(instance)->tracer, current);
	if (IS_ERR_VALUE(result))
		event->arg.map.error = -result;
	else
		event->arg.map.address = result;
}

static void end_record(struct mt_event *event, struct kretprobe_instance *instance)
{
	struct mt_cursor cursor = arch_cursor(task_pt_regs(current));

	mt_emit(mt_kretprobe_call(instance)->tracer, event, &cursor, MT_LOSS_MAPPING);
}

static int on_mmap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;

	begin_record(&event, MT_MMAP, instance, regs);
	event.arg.map.old = arch_syscall_arg(ARG_ADDRESS);
	event.arg.map.size = arch_syscall_arg(ARG_LENGTH);
	event.arg.map.prot = arch_syscall_arg(MMAP_PROT);
	event.arg.map.flags = (u32)arch_syscall_arg(MMAP_FLAGS);
	if (!(event.arg.map.flags & MAP_ANONYMOUS)) {
		event.arg.map.fd = (u32)arch_syscall_arg(MMAP_FD);
		event.arg.map.offset = arch_syscall_arg(MMAP_OFFSET);
	}
	end_record(&event, instance);
	return 0;
}

static int on_munmap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;

	begin_record(&event, MT_MUNMAP, instance, regs);
	event.arg.map.address = arch_syscall_arg(ARG_ADDRESS);
	event.arg.map.size = arch_syscall_arg(ARG_LENGTH);
	end_record(&event, instance);
	return 0;
}

static int on_mremap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;

	begin_record(&event, MT_MREMAP, instance, regs);
	event.arg.map.old = arch_syscall_arg(ARG_ADDRESS);
	event.arg.map.old_size = arch_syscall_arg(ARG_LENGTH);
	event.arg.map.size = arch_syscall_arg(MREMAP_NEW_LENGTH);
	event.arg.map.flags = arch_syscall_arg(MREMAP_FLAGS);
	end_record(&event, instance);
	if (event.arg.map.flags & MREMAP_FIXED && !event.arg.map.error)
		mt_code_remapped(mt_kretprobe_call(instance)->tracer, event.arg.map.address);
	return 0;
}

/* brk(0) only asks where the break is. Any other brk fails by returning the old break. */
static int on_brk_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	u64 wanted = arch_syscall_arg(ARG_ADDRESS);
	struct mt_event event;

	begin_record(&event, MT_BRK, instance, regs);
	event.arg.map.old = wanted ? mt_kretprobe_call(instance)->old_break : event.arg.map.address;
	if (wanted && wanted != event.arg.map.address)
		event.arg.map.error = ENOMEM;
	end_record(&event, instance);
	return 0;
}

/* At the entry, so that it precedes any reuse of the range. It fails only where no segment starts. */
static int on_shmdt_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter_traced(instance);
	struct mt_event event;

	if (!call)
		return MT_IGNORE_CALL;
	mt_event_init(&event, MT_MUNMAP, call->tracer, current);
	event.arg.map.address = arch_syscall_arg(ARG_ADDRESS);
	event.arg.map.flags = MT_MAP_SEGMENT;
	mt_emit(call->tracer, &event, NULL, MT_LOSS_MAPPING);
	return MT_IGNORE_CALL;
}

bool mt_is_new_segment(const struct vm_area_struct *vma)
{
	return vma->vm_flags & VM_MAYSHARE &&
	       syscall_get_nr(current, task_pt_regs(current)) == __NR_shmat;
}

void mt_record_segment(struct mt_tracer *tracer, const struct vm_area_struct *vma)
{
	struct mt_cursor cursor = arch_cursor(task_pt_regs(current));
	struct mt_event event;

	mt_event_init(&event, MT_MMAP, tracer, current);
	event.arg.map.address = vma->vm_start;
	event.arg.map.size = vma->vm_end - vma->vm_start;
	/* These have the values of the PROT_* bits. */
	event.arg.map.prot = vma->vm_flags & (VM_READ | VM_WRITE | VM_EXEC);
	/* A segment's id is its inode's number. */
	event.arg.map.fd = vma->vm_file ? file_inode(vma->vm_file)->i_ino : -1;
	event.arg.map.flags = MT_MAP_SEGMENT | MAP_SHARED | MAP_ANONYMOUS;
	mt_emit(tracer, &event, &cursor, MT_LOSS_MAPPING);
}

static const struct mt_kretprobe_spec syscalls[MT_NR_SYSCALLS] = {
	[MT_SHMDT_KRETPROBE] = { ARCH_SYSCALL("shmdt"), on_shmdt_entry },
	[MT_MUNMAP_KRETPROBE] = { ARCH_SYSCALL("munmap"), on_unmap_entry, on_munmap_return },
	[MT_MREMAP_KRETPROBE] = { ARCH_SYSCALL("mremap"), on_unmap_entry, on_mremap_return },
	[MT_BRK_KRETPROBE] = { ARCH_SYSCALL("brk"), on_brk_entry, on_brk_return },
	[MT_MMAP_KRETPROBE] = { ARCH_SYSCALL("mmap"), on_mmap_entry, on_mmap_return },
};

int mt_syscalls_start(struct mt_tracer *tracer)
{
	int wanted = clamp_t(int, READ_ONCE(max_calls), FEWEST_CALLS, MOST_CALLS);
	int max_active = compat_kretprobe_instances(wanted);
	unsigned int id;
	int err;

	for (id = 0; id < MT_NR_SYSCALLS; id++) {
		err = mt_kretprobe_register(tracer, id, &syscalls[id], max_active);
		if (err && (id != MT_SHMDT_KRETPROBE || IS_ENABLED(CONFIG_SYSVIPC)))
			return mt_hook_failed(tracer, syscalls[id].symbol, err);
	}
	return 0;
}
