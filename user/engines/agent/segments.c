// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/segments.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

#define SHMAT_FAILED ((void *)-1)

int segment_give(int id, uid_t uid)
{
	struct shmid_ds segment;

	if (shmctl(id, IPC_STAT, &segment))
		return -1;
	segment.shm_perm.uid = uid;
	return shmctl(id, IPC_SET, &segment);
}

void *segment_create(struct segments *segments, size_t size, int *id)
{
	void *address;
	int error;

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
