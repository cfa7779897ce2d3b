// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/segments.h"

#include <errno.h>
#include <fcntl.h>
#include <memtrace/arch/cpu.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#define SHMAT_FAILED ((void *)-1)

int segment_give(int id, uid_t uid)
{
	struct shmid_ds segment;

	if (shmctl(id, IPC_STAT, &segment))
		return -1;
	segment.shm_perm.uid = uid;
	return shmctl(id, IPC_SET, &segment);
}

int create_memory_file(const char *name)
{
	return memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

int seal_memory_file(int fd, bool is_constant)
{
	return fcntl(fd, F_ADD_SEALS,
		     F_SEAL_SEAL | F_SEAL_SHRINK | (is_constant ? F_SEAL_GROW | F_SEAL_WRITE : 0));
}

static void *extend_file(struct segments *segments, size_t size, int *id)
{
	void *address = MAP_FAILED;
	off_t offset;

	pthread_mutex_lock(&segments->lock);
	offset = (off_t)segments->file_size;
	if (!ftruncate(segments->file, (off_t)(offset + round_up(size, MT_LARGEST_PAGE))))
		address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, segments->file,
			       offset);
	if (address != MAP_FAILED)
		segments->file_size += round_up(size, MT_LARGEST_PAGE);
	pthread_mutex_unlock(&segments->lock);
	*id = (int)(offset / MT_LARGEST_PAGE);
	if (address == MAP_FAILED)
		return NULL;
	madvise(address, size, MADV_DONTFORK);
	return address;
}

void *segment_create(struct segments *segments, size_t size, int *id)
{
	void *address;
	int error;

	if (segments->file)
		return extend_file(segments, size, id);
	*id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (*id < 0)
		return NULL;
	address = shmat(*id, NULL, 0);
	error = errno;
	/* Linux lets processes attach to a removed segment for as long as any is attached. */
	shmctl(*id, IPC_RMID, NULL);
	errno = error;
	if (address == SHMAT_FAILED)
		return NULL;
	/* The reader's other children would count as writers. */
	madvise(address, size, MADV_DONTFORK);
	pthread_mutex_lock(&segments->lock);
	map_set(&segments->ids, *id, true);
	if (segments->owner)
		segment_give(*id, segments->owner - 1);
	pthread_mutex_unlock(&segments->lock);
	return address;
}

void segments_give(struct segments *segments, uid_t uid, int first_id)
{
	pthread_mutex_lock(&segments->lock);
	segments->owner = uid + 1;
	map_for_each(entry, &segments->ids)
		if (entry->key != (u64)first_id)
			segment_give((int)entry->key, uid);
	pthread_mutex_unlock(&segments->lock);
}

bool segments_have(struct segments *segments, u64 id)
{
	bool has;

	pthread_mutex_lock(&segments->lock);
	has = map_get(&segments->ids, id);
	pthread_mutex_unlock(&segments->lock);
	return has;
}
