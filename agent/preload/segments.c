// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The channel's later segments, as System V has them. */
#include "preload.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

static struct {
	int (*prctl)(int, long, long, long, long);
} next;

void segments_start(void)
{
	(void)NEXT(prctl);
}

EXPORT int wrap_prctl(int operation, long, long, long, long) __asm__("prctl");

int wrap_prctl(int operation, long a, long b, long c, long d)
{
	note_seccomp(SYS_prctl, operation, a, b);
	return NEXT(prctl)(operation, a, b, c, d);
}

/* A process that was root at its start, and is no longer, asks the reader for the right. */
static long attach_as_new_user(int id, int flags)
{
	static bool was_refused;
	__u64 since = now();
	long address;

	do {
		__u32 resumes = load(channel->resumes);

		store(channel->wanted_owner, system_call(SYS_geteuid, 0, 0, 0, 0) + 1);
		wake_reader();
		/* Once it has been refused, it still asks, but waits no more. */
		if (!was_refused)
			was_refused = !wait_for_reader(resumes, since, LONG_NAP);
		address = system_call(SYS_shmat, id, 0, flags, 0);
	} while (address == -EACCES && !was_refused);
	if (address >= 0)
		was_refused = false;
	return address;
}

static bool is_readers(int id)
{
	struct shmid_ds segment = {};

	system_call(SYS_shmctl, id, IPC_STAT, (long)&segment, 0);
	return segment.shm_cpid == (pid_t)channel->reader_pid;
}

void *attach_segment(int id, size_t size, bool is_writable)
{
	int flags = is_writable ? 0 : SHM_RDONLY;
	long address;

	if (!may_attach())
		return NULL;
	address = system_call(SYS_shmat, id, 0, flags, 0);
	if (address == -EACCES)
		address = attach_as_new_user(id, flags);
	if (address < 0)
		return NULL;
	/* In another IPC namespace, the id may be that of anything. */
	if (!is_readers(id)) {
		system_call(SYS_shmdt, address, 0, 0, 0);
		return NULL;
	}
	system_call(SYS_madvise, address, (long)size, MADV_DONTDUMP, 0);
	/* After mlockall(), it would count against the program's limit. */
	system_call(SYS_munlock, address, (long)size, 0, 0);
	return (void *)address;
}

void detach_segment(void *address, size_t size __attribute__((unused)))
{
	system_call(SYS_shmdt, (long)address, 0, 0, 0);
}
