// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Attaching the channel's later segments. */
#include "../agent.h"

#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/shm.h>

static struct {
	int (*prctl)(int, long, long, long, long);
} next;

/* A filter that the program installs may kill it for shmat(). */
static bool is_sandboxed;
/* Threads that race for one may both attach it. */
static const struct mt_row *row_segments[MT_CHANNEL_ROW_SEGMENTS];

void segments_start(void)
{
	(void)NEXT(prctl);
}

/* Programs also make these calls with no filter, to learn what the kernel has. */
void note_seccomp(long number, long a, long b, long c)
{
	bool by_prctl = number == SYS_prctl && a == PR_SET_SECCOMP &&
			(b == SECCOMP_MODE_STRICT || c);
	bool by_seccomp = number == SYS_seccomp && a == SECCOMP_SET_MODE_FILTER && c;

	if (by_prctl || by_seccomp)
		store(is_sandboxed, true);
}

EXPORT int wrap_prctl(int operation, long, long, long, long) __asm__("prctl");

int wrap_prctl(int operation, long a, long b, long c, long d)
{
	note_seccomp(SYS_prctl, operation, a, b);
	return NEXT(prctl)(operation, a, b, c, d);
}

bool may_attach(void)
{
	return !load(is_sandboxed) && !self.has_unmapped;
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

/* Returns 0 unless it is one of the reader's. */
static long size_of_segment(int id)
{
	struct shmid_ds segment = {};

	system_call(SYS_shmctl, id, IPC_STAT, (long)&segment, 0);
	return segment.shm_cpid == (pid_t)channel->reader_pid ? (long)segment.shm_segsz : 0;
}

void *attach_segment(int id, int flags)
{
	long address, size;

	if (!may_attach())
		return NULL;
	address = system_call(SYS_shmat, id, 0, flags, 0);
	if (address == -EACCES)
		address = attach_as_new_user(id, flags);
	if (address < 0)
		return NULL;
	/* In another IPC namespace, the id may be that of anything. */
	size = size_of_segment(id);
	if (!size) {
		system_call(SYS_shmdt, address, 0, 0, 0);
		return NULL;
	}
	system_call(SYS_madvise, address, size, MADV_DONTDUMP, 0);
	/* After mlockall(), it would count against the program's limit. */
	system_call(SYS_munlock, address, size, 0, 0);
	return (void *)address;
}

const struct mt_row *rows_of(const struct mt_channel_object *object)
{
	unsigned int number = object->row_segment % MT_CHANNEL_ROW_SEGMENTS;
	const struct mt_row *rows = load(row_segments[number]);

	if (!rows) {
		rows = attach_segment(channel->row_segments[number], SHM_RDONLY);
		if (!rows)
			return NULL;
		store(row_segments[number], rows);
	}
	return rows + object->first_row;
}

bool is_segment(const void *address)
{
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_ROW_SEGMENTS; i++)
		if (address == load(row_segments[i]))
			return true;
	return address == channel;
}
