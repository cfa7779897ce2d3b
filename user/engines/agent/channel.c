// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/channel.h"
#include "engines/agent/code_files.h"
#include "engines/agent/library.h"
#include "proc/users.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <memtrace/sample.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Small, because its pages count in the traced process's RSS. */
#define DEFAULT_RING_BYTES (1U << 20)
#define SHMAT_FAILED ((void *)-1)

static int give_to_user(const struct channel *channel, const char *name)
{
	const struct passwd *user = find_user(name);
	struct shmid_ds segment;

	if (!user)
		return -1;
	shmctl(channel->id, IPC_STAT, &segment);
	segment.shm_perm.uid = user->pw_uid;
	if (shmctl(channel->id, IPC_SET, &segment))
		return fail("cannot share memory with %s: %s", name, strerror(errno));
	return 0;
}

/* The command inherits the limit, and is to have as much for itself as it would untraced. */
static enum address_limit raise_address_limit(u64 bytes)
{
	struct rlimit limit, raised;

	if (getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return LIMIT_NONE;
	raised.rlim_cur = limit.rlim_cur + bytes;
	raised.rlim_max = max(limit.rlim_max, raised.rlim_cur);
	return setrlimit(RLIMIT_AS, &raised) ? LIMIT_FIXED : LIMIT_RAISED;
}

int channel_create(struct channel *channel, const struct engine_settings *settings)
{
	autofree char *id = NULL;
	size_t size;

	channel->ring_bytes = settings->ring_bytes ?: DEFAULT_RING_BYTES;
	size = mt_channel_bytes(channel->ring_bytes);
	channel->address_space = size + library_span() +
				 (settings->sample_bytes ? sizeof(struct mt_sampled_set) : 0);
	channel->limit = raise_address_limit(channel->address_space);
	channel->id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (channel->id < 0)
		return fail(
			"cannot create %s of shared memory, most of it never used: %s; raise kernel.shmmax",
			size_text(size).text, strerror(errno));
	channel->shared = shmat(channel->id, NULL, 0);
	/* Linux lets processes attach to a removed segment for as long as any is attached. */
	shmctl(channel->id, IPC_RMID, NULL);
	if (channel->shared == SHMAT_FAILED)
		return fail(
			"cannot map %s of shared memory, most of it never used: %s; set ulimit -v within the command, as in sh -c 'ulimit -v KIB; exec PROGRAM'",
			size_text(size).text, strerror(errno));
	/* The reader's other children would count as writers. */
	madvise(channel->shared, size, MADV_DONTFORK);

	id = format("%d", channel->id);
	setenv(MT_CHANNEL_VARIABLE, id, true);
	return settings->user ? give_to_user(channel, settings->user) : 0;
}

static struct mt_channel_ring *ring_of(const struct channel *channel, unsigned int number)
{
	return mt_channel_ring(channel->shared, channel->ring_bytes, number);
}

void channel_connect(struct channel *channel, struct engine *engine)
{
	struct mt_channel *shared = channel->shared;
	struct stat pid_namespace = {};
	unsigned int i;

	stat("/proc/self/ns/pid", &pid_namespace);
	shared->magic = MT_CHANNEL_MAGIC;
	shared->sample_bytes = engine->settings->sample_bytes;
	shared->pid_namespace = pid_namespace.st_ino;
	shared->address_space = channel->address_space;
	shared->has_raised_limit = channel->limit == LIMIT_RAISED;
	engine->address_space = channel->address_space;
	shared->ring_bytes = channel->ring_bytes;
	shared->first_ring = engine->rings.count;
	shared->has_module = engine->rings.count > 0;
	shared->last_beat = monotonic_time();
	for (i = 0; i < MT_CHANNEL_RINGS; i++) {
		struct engine_ring *ring = vec_add(&engine->rings);

		ring->head = &ring_of(channel, i)->head;
		ring->tail = &ring_of(channel, i)->tail;
		ring->size = channel->ring_bytes;
	}
}

static void wake_all(u32 *futex)
{
	__atomic_fetch_add(futex, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}

void channel_stop(struct channel *channel)
{
	__atomic_store_n(&channel->shared->stopped, true, __ATOMIC_RELEASE);
	channel_resume(channel, UINT64_MAX);
}

void channel_beat(struct channel *channel, struct mt_beat *beat)
{
	int i;

	if (beat->flags & MT_BEAT_ALIVE)
		__atomic_store_n(&channel->shared->last_beat, beat->now, __ATOMIC_RELEASE);
	for (i = 0; i < MT_NR_LOSSES; i++)
		beat->lost[i] += __atomic_load_n(&channel->shared->lost[i], __ATOMIC_RELAXED);
}

void channel_wait(struct channel *channel, int milliseconds)
{
	struct timespec timeout = { .tv_nsec = (long)(milliseconds * MILLISECOND) };
	struct mt_channel *shared = channel->shared;

	/* The rings have just been emptied, and threads may be waiting for room. */
	wake_all(&shared->resumes);
	syscall(SYS_futex, &shared->wakes, FUTEX_WAIT, channel->wakes_seen, &timeout);
	channel->wakes_seen = __atomic_load_n(&shared->wakes, __ATOMIC_ACQUIRE);
}

void channel_wake_reader(struct channel *channel)
{
	wake_all(&channel->shared->wakes);
}

void channel_resume(struct channel *channel, u64 time)
{
	__atomic_store_n(&channel->shared->resumed_until, time, __ATOMIC_RELEASE);
	wake_all(&channel->shared->resumes);
}

bool channel_has_writers(const struct channel *channel)
{
	struct shmid_ds segment;

	/* One attachment is the reader's own. */
	return !shmctl(channel->id, IPC_STAT, &segment) && segment.shm_nattch > 1;
}

static bool process_exists(u64 pid)
{
	return pid <= INT_MAX && (!kill((pid_t)pid, 0) || errno != ESRCH);
}

void channel_unlock_abandoned(struct channel *channel)
{
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_RINGS; i++) {
		u64 *lock = &ring_of(channel, i)->head.writing;
		u64 holder = __atomic_load_n(lock, __ATOMIC_ACQUIRE);

		if (holder && !process_exists(holder))
			__sync_bool_compare_and_swap(lock, holder, 0);
	}
}

static struct mt_channel_object *object_of(const struct channel *channel, u32 object)
{
	return &channel->shared->objects[object - MT_CHANNEL_FIRST_OBJECT];
}

bool channel_is_vdso(const struct channel *channel, u32 object)
{
	return object_of(channel, object)->key == MT_CHANNEL_VDSO_KEY;
}

int channel_open_object(const struct channel *channel, u32 object, u32 pid)
{
	const struct mt_channel_object *entry = object_of(channel, object);
	autofree char *path = must(strndup(entry->path, sizeof(entry->path)));

	return open_code_file(pid, path, entry->key);
}

void channel_give_patches(struct channel *channel, u32 object, const struct patch_plan *plan)
{
	struct mt_channel_object *entry = object_of(channel, object);
	size_t count = plan->patches.count;
	bool has_room = count <= MT_CHANNEL_PATCHES - channel->nr_patches;

	entry->lacks_patches = plan->lacks_patches || !has_room;
	if (!count || !has_room)
		return;
	memcpy(&channel->shared->patches[channel->nr_patches], plan->patches.at,
	       count * sizeof(*plan->patches.at));
	entry->first_patch = channel->nr_patches;
	entry->nr_patches = count;
	channel->nr_patches += count;
}

/* With no room for its rows, an object's frames are walked by their frame pointers. */
void channel_give_rows(struct channel *channel, u32 object, const struct mt_row *rows, size_t count)
{
	struct mt_channel_object *entry = object_of(channel, object);

	if (count && count <= MT_CHANNEL_ROWS - channel->nr_rows) {
		memcpy(&channel->shared->rows[channel->nr_rows], rows, count * sizeof(*rows));
		entry->first_row = channel->nr_rows;
		entry->nr_rows = count;
		channel->nr_rows += count;
	}
	__atomic_store_n(&entry->ready, true, __ATOMIC_RELEASE);
}
