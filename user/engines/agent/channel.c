// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/channel.h"
#include "engines/agent/library.h"
#include "recorder/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Its pages count in the traced process's RSS. */
#define DEFAULT_RING_BYTES (1U << 20)

static int give_to(const struct channel *channel, const char *name)
{
	const struct passwd *user = find_user(name);
	struct shmid_ds segment;

	if (!user)
		return -1;
	shmctl(channel->id, IPC_STAT, &segment);
	segment.shm_perm.uid = user->pw_uid;
	return shmctl(channel->id, IPC_SET, &segment) ?
		       fail("cannot share memory with %s: %s", name, strerror(errno)) :
		       0;
}

/* Ours comes first, to wrap an allocator that the user preloads. Another reader's copy must go. */
static int set_environment(const struct channel *channel, bool for_others)
{
	autofree char *list = library_path(for_others), *id = format("%d", channel->id);
	autofree char *others = format("%s", getenv("LD_PRELOAD") ?: "");
	char *other, *rest = others;

	if (!list)
		return -1;
	while ((other = strsep(&rest, ": "))) {
		autofree char *shorter = list;

		list = *other && strcmp(base_name(other), LIBRARY_NAME) != 0 ?
			       format("%s:%s", shorter, other) :
			       format("%s", shorter);
	}
	setenv("LD_PRELOAD", list, 1);
	setenv(MT_CHANNEL_VARIABLE, id, 1);
	return 0;
}

int channel_create(struct channel *channel, const char *user, u32 ring_bytes)
{
	size_t size;

	channel->ring_bytes = ring_bytes ?: DEFAULT_RING_BYTES;
	size = sizeof(struct mt_channel) +
	       MT_CHANNEL_RINGS * mt_channel_stride(channel->ring_bytes);
	channel->id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600);
	if (channel->id < 0)
		return fail(
			"cannot create %s of shared memory, most of it never used: %s; raise kernel.shmmax",
			size_text(size).text, strerror(errno));
	channel->shared = shmat(channel->id, NULL, 0);
	/* Linux lets processes attach to it for as long as any is attached. */
	shmctl(channel->id, IPC_RMID, NULL);
	must(channel->shared == (void *)-1 ? NULL : channel);
	/* The reader's other children would count as writers. */
	madvise(channel->shared, size, MADV_DONTFORK);
	return (user ? give_to(channel, user) : 0) ?: set_environment(channel, user);
}

void channel_connect(struct channel *channel, struct ring_set *set, u64 sample_bytes)
{
	struct mt_channel *shared = channel->shared;
	struct stat pids = {};
	unsigned int i;

	stat("/proc/self/ns/pid", &pids);
	shared->magic = MT_CHANNEL_MAGIC;
	shared->sample_bytes = sample_bytes;
	shared->pid_namespace = pids.st_ino;
	shared->ring_bytes = channel->ring_bytes;
	shared->first_ring = set->rings.count;
	shared->has_module = set->rings.count > 0;
	shared->last_beat = monotonic_time();
	for (i = 0; i < MT_CHANNEL_RINGS; i++) {
		struct mt_channel_ring *ring = mt_channel_ring(shared, channel->ring_bytes, i);

		vec_push(&set->rings,
			 (struct ring){ &ring->head, &ring->tail, channel->ring_bytes, true });
	}
	channel->end_of_stacks = (set->rings.count + 1) * MT_STACK_SLOTS;
}

static void wake(u32 *futex)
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

/* The rings have just been emptied, which some may be waiting for. */
void channel_wait(struct channel *channel, int milliseconds)
{
	wake(&channel->shared->resumes);
	syscall(SYS_futex, &channel->shared->wakes, FUTEX_WAIT, channel->wakes,
		&(struct timespec){ 0, (long)(milliseconds * MILLISECOND) });
	channel->wakes = __atomic_load_n(&channel->shared->wakes, __ATOMIC_ACQUIRE);
}

void channel_kick(struct channel *channel)
{
	wake(&channel->shared->wakes);
}

void channel_resume(struct channel *channel, u64 time)
{
	__atomic_store_n(&channel->shared->resumed_until, time, __ATOMIC_RELEASE);
	wake(&channel->shared->resumes);
}

bool channel_has_writers(const struct channel *channel)
{
	struct shmid_ds segment;

	return !shmctl(channel->id, IPC_STAT, &segment) && segment.shm_nattch > 1;
}

void channel_unlock_abandoned(struct channel *channel)
{
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_RINGS; i++) {
		u64 *writing =
			&mt_channel_ring(channel->shared, channel->ring_bytes, i)->head.writing;
		u64 pid = __atomic_load_n(writing, __ATOMIC_ACQUIRE);

		if (pid && (pid > INT_MAX || (kill((pid_t)pid, 0) && errno == ESRCH)))
			__sync_bool_compare_and_swap(writing, pid, 0);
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

static int open_if_same(const char *path, u64 key)
{
	struct stat status;

	if (stat(path, &status))
		return -1;
	errno = ESTALE;
	if (!S_ISREG(status.st_mode) ||
	    mt_channel_key(&status) != key)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int channel_open_object(const struct channel *channel, u32 object, u32 pid)
{
	const struct mt_channel_object *entry = object_of(channel, object);
	autofree char *path = must(strndup(entry->path, sizeof(entry->path)));
	autofree char *inside = format("/proc/%u/root%s", pid, path);
	int fd = open_if_same(path, entry->key);

	return fd >= 0 ? fd : open_if_same(inside, entry->key);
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
