// SPDX-License-Identifier: GPL-2.0-or-later
/* kretprobes on mmap, munmap, mremap and brk. */
#include "memtrace.h"

#include <linux/mman.h>
#include <linux/moduleparam.h>

/* These calls sleep on the mmap lock, so the need grows with threads and not with CPUs. */
#define MOST_CALLS 4096
static unsigned short max_calls = MOST_CALLS;
module_param(max_calls, ushort, 0644);
MODULE_PARM_DESC(max_calls, "Threads that a new recording can follow in each mapping call at once");

int mt_kretprobe_register(struct mt_session *session, struct mt_kretprobe *kretprobe,
			  const char *symbol, kretprobe_handler_t on_entry,
			  kretprobe_handler_t on_return, int max_active)
{
	int err;

	kretprobe->probe = (struct kretprobe){
		.kp.symbol_name = symbol,
		.entry_handler = on_entry,
		.handler = on_return,
		.data_size = sizeof(struct mt_kretprobe_call),
		.maxactive = max_active,
	};
	kretprobe->session = session;
	err = register_kretprobe(&kretprobe->probe);
	if (err)
		kretprobe->session = NULL;
	return err ? mt_hook_failed(session, symbol, err) : 0;
}

/* All at once, since each round waits for a grace period. */
void mt_kretprobes_stop(struct mt_session *session)
{
	struct kretprobe *probes[MT_NR_KRETPROBES];
	unsigned int i, count = 0;

	for (i = 0; i < MT_NR_KRETPROBES; i++)
		if (session->kretprobes[i].session)
			probes[count++] = &session->kretprobes[i].probe;
	unregister_kretprobes(probes, count);
}

u64 mt_kretprobe_misses(const struct mt_kretprobe *kretprobe)
{
	return READ_ONCE(kretprobe->probe.nmissed) + compat_kprobe_misses(&kretprobe->probe.kp);
}

/* For entry handlers: the call's private data, or NULL if unregistering has begun. */
struct mt_kretprobe_call *mt_kretprobe_call(struct kretprobe_instance *instance)
{
	struct kretprobe *probe = get_kretprobe(instance);
	struct mt_kretprobe_call *call = (void *)instance->data;

	if (!probe)
		return NULL;
	call->session = container_of(probe, struct mt_kretprobe, probe)->session;
	return call;
}

/* The same, or NULL if current is not traced. */
struct mt_kretprobe_call *mt_kretprobe_enter(struct kretprobe_instance *instance)
{
	struct mt_kretprobe_call *call = mt_kretprobe_call(instance);

	return call && mt_traces(call->session, current) ? call : NULL;
}

static int on_mmap_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	return !mt_kretprobe_enter(instance);
}

/* Another thread may be given the range, and record that, before this call returns. */
static int on_unmap_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter(instance);
	struct mt_event event;

	if (call && atomic_read(&current->mm->mm_users) > 1) {
		mt_event_init(&event, MT_UNMAPPING, call->session, current);
		event.arg.map.address = arch_syscall_arg(1);
		event.arg.map.size = arch_syscall_arg(2);
		mt_emit(call->session, &event, NULL, MT_LOSS_OTHER);
	}
	return !call;
}

static int on_brk_entry(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_kretprobe_call *call = mt_kretprobe_enter(instance);

	if (call)
		call->saved[0] = READ_ONCE(current->mm->brk);
	return !call;
}

static struct mt_kretprobe_call *begin_record(struct kretprobe_instance *instance,
					      struct pt_regs *regs, enum mt_type type,
					      struct mt_event *event)
{
	struct mt_kretprobe_call *call = (void *)instance->data;
	unsigned long result = regs_return_value(regs);

	mt_event_init(event, type, call->session, current);
	if (IS_ERR_VALUE(result))
		event->arg.map.error = -result;
	else
		event->arg.map.address = result;
	return call;
}

static int end_record(struct mt_kretprobe_call *call, struct mt_event *event)
{
	struct mt_cursor cursor = arch_cursor(task_pt_regs(current));

	mt_emit(call->session, event, &cursor, MT_LOSS_MAPPING);
	return 0;
}

static int on_mmap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;
	struct mt_kretprobe_call *call = begin_record(instance, regs, MT_MMAP, &event);

	event.arg.map.old = arch_syscall_arg(1);
	event.arg.map.size = arch_syscall_arg(2);
	event.arg.map.prot = arch_syscall_arg(3);
	event.arg.map.flags = arch_syscall_arg(4);
	if (!(event.arg.map.flags & MAP_ANONYMOUS)) {
		event.arg.map.fd = (u32)arch_syscall_arg(5);
		event.arg.map.offset = arch_syscall_arg(6);
	}
	return end_record(call, &event);
}

static int on_munmap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;
	struct mt_kretprobe_call *call = begin_record(instance, regs, MT_MUNMAP, &event);

	event.arg.map.address = arch_syscall_arg(1);
	event.arg.map.size = arch_syscall_arg(2);
	return end_record(call, &event);
}

static int on_mremap_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;
	struct mt_kretprobe_call *call = begin_record(instance, regs, MT_MREMAP, &event);

	event.arg.map.old = arch_syscall_arg(1);
	event.arg.map.old_size = arch_syscall_arg(2);
	event.arg.map.size = arch_syscall_arg(3);
	event.arg.map.flags = arch_syscall_arg(4);
	return end_record(call, &event);
}

/* brk fails by returning the old break. */
static int on_brk_return(struct kretprobe_instance *instance, struct pt_regs *regs)
{
	struct mt_event event;
	struct mt_kretprobe_call *call = begin_record(instance, regs, MT_BRK, &event);
	u64 wanted = arch_syscall_arg(1);

	event.arg.map.old = wanted ? call->saved[0] : event.arg.map.address;
	if (wanted && wanted != event.arg.map.address)
		event.arg.map.error = ENOMEM;
	return end_record(call, &event);
}

static const struct {
	const char *symbol;
	kretprobe_handler_t on_entry, on_return;
} syscalls[] = {
	{ ARCH_SYSCALL("munmap"), on_unmap_entry, on_munmap_return },
	{ ARCH_SYSCALL("mremap"), on_unmap_entry, on_mremap_return },
	{ ARCH_SYSCALL("brk"), on_brk_entry, on_brk_return },
	{ ARCH_SYSCALL("mmap"), on_mmap_entry, on_mmap_return },
};

/* Releases come first, so that nothing is seen mapped and then missed being unmapped. */
int mt_syscalls_start(struct mt_session *session)
{
	unsigned int i;
	int err = 0;

	BUILD_BUG_ON(ARRAY_SIZE(syscalls) != MT_NR_SYSCALLS);
	for (i = 0; i < MT_NR_SYSCALLS && !err; i++)
		err = mt_kretprobe_register(session, &session->kretprobes[i], syscalls[i].symbol,
					    syscalls[i].on_entry, syscalls[i].on_return,
					    clamp_t(int, READ_ONCE(max_calls), 16, MOST_CALLS));
	return err;
}
