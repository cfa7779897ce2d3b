// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Taking up the reader's settings, and giving them up. */
#include "inline.h"

#include <sys/mman.h>

called_from_assembly struct mt_settings settings;
struct process process_page;

static struct mt_sampled_set sampled_set;

_Static_assert(offsetof(struct process, pid) == 0, "the reader writes the pid there");

static int ask_kernels_clock(clockid_t clock, struct timespec *time)
{
	return (int)system_call(SYS_clock_gettime, clock, (long)time, 0, 0);
}

void take_identity(void)
{
	time_namespace = settings.identity.time_namespace;
	clock_offset = settings.identity.clock_offset;
	id_tag = settings.identity.pid >> MT_ID_BITS << MT_ID_BITS;
}

/* Several threads may be here at once, and they all write the same. */
void start(void)
{
	struct mt_channel *shared = (void *)settings.channel;

	if (!load(settings.is_active))
		return;
	own_code = (struct span){ (__u64)&__ehdr_start, (__u64)_end };
	process = &process_page;
	read_clock = (void *)settings.read_clock ?: (void *)ask_kernels_clock;
	take_identity();
	sampled = shared->sample_bytes ? &sampled_set : NULL;
	find_first_rings(shared);
	__sync_bool_compare_and_swap(&last_pid, 0, settings.identity.pid);
	__sync_bool_compare_and_swap(&process->salt, 0,
				     mt_hash(shared->last_beat, settings.identity.pid));
	store(channel, shared);
}

void leave_recording(void)
{
	process->silent = true;
	store(settings.is_active, false);
	store(settings.records_all, false);
}

bool is_awaited(void)
{
	if (!load(channel))
		start();
	if (channel && has_reader())
		return true;
	if (channel)
		leave_recording();
	return false;
}

called_from_assembly void run_first(void)
{
	__u64 mark;

	set_mark(&mark, MT_MARK_BUSY);
	if (is_awaited()) {
		begin_program((const char *)settings.program_path);
		follow_code();
	}
	set_mark(&mark, 0);
}

/* The reader can tell who a process of another pid namespace is only while that lives. */
void child_has_begun(void)
{
	report_exec(MT_HOLD_ARRIVED, process->pid, NULL);
	if (id_tag)
		hold_for_code();
}

__u64 first_stack_top(void)
{
	return settings.stack_top;
}

__u64 thread_stack_top(void)
{
	return own_slot()->owner;
}

/*
 * With no old size, mremap() maps the same file again, and as far as it is asked to. That needs
 * no descriptor, and no right that the process could have given up.
 */
void *attach_segment(int id, size_t size, bool is_writable)
{
	long offset = (long)(id * MT_LARGEST_PAGE), address;

	if (!may_attach() || id <= 0)
		return NULL;
	address = system_call(SYS_mremap, (long)channel, 0, offset + (long)size, MREMAP_MAYMOVE);
	if (address < 0)
		return NULL;
	system_call(SYS_munmap, address, offset, 0, 0);
	if (!is_writable)
		system_call(SYS_mprotect, address + offset, (long)size, PROT_READ, 0);
	return (void *)(address + offset);
}

void detach_segment(void *address, size_t size)
{
	system_call(SYS_munmap, (long)address, (long)size, 0, 0);
}
