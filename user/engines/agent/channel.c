// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/channel.h"
#include "engines/agent/library.h"
#include "proc/procfs.h"
#include "proc/users.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <memtrace/agent/image.h>
#include <memtrace/sample.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Small, because its pages count in the traced process's RSS. */
#define DEFAULT_RING_BYTES (1U << 20)
/* Of the later segments, about what a program with a few threads and libraries attaches. */
#define USUAL_LATER_BYTES (5 << 20)

static int give_to_user(struct channel *channel, const char *name)
{
	const struct passwd *user = find_user(name);

	if (!user)
		return -1;
	if (segment_give(channel->id, user->pw_uid))
		return fail("cannot share memory with %s: %s", name, strerror(errno));
	segments_give(&channel->segments, user->pw_uid, channel->id);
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

int channel_create_for_preload(struct channel *channel, const struct engine_settings *settings)
{
	autofree char *id = NULL;
	size_t size;

	channel->ring_bytes = settings->ring_bytes ?: DEFAULT_RING_BYTES;
	size = mt_channel_bytes(channel->ring_bytes);
	channel->address_space = size + USUAL_LATER_BYTES + library_span() +
				 (settings->sample_bytes ? sizeof(struct mt_sampled_set) : 0);
	channel->limit = raise_address_limit(channel->address_space);
	channel->shared = segment_create(&channel->segments, size, &channel->id);
	if (!channel->shared)
		return fail("cannot have %s of shared memory: %s; raise %s", size_text(size).text,
			    strerror(errno),
			    channel->id < 0 ? "kernel.shmmax or kernel.shmmni" : "ulimit -v");
	id = format("%d", channel->id);
	setenv(MT_CHANNEL_VARIABLE, id, true);
	return settings->user ? give_to_user(channel, settings->user) : 0;
}

int channel_create_in_file(struct channel *channel, const struct engine_settings *settings,
			   const char *name)
{
	struct segments *segments = &channel->segments;
	size_t size;

	channel->ring_bytes = settings->ring_bytes ?: DEFAULT_RING_BYTES;
	size = mt_channel_bytes(channel->ring_bytes);
	segments->file = create_memory_file(name);
	if (segments->file > 0 && !seal_memory_file(segments->file, false))
		channel->shared = segment_create(segments, size, &channel->id);
	if (!channel->shared)
		return fail("cannot have %s of shared memory: %s; raise ulimit -v and -f",
			    size_text(size).text, strerror(errno));
	return 0;
}

/* The kernel marks the word when this thread dies. The reader has no other robust futex. */
static void sign(struct mt_channel *shared)
{
	static struct robust_list_head head;
	static struct robust_list entry = { &head.list };

	head.list.next = &entry;
	head.futex_offset = (long)((uintptr_t)&shared->reader - (uintptr_t)&entry);
	syscall(SYS_set_robust_list, &head, sizeof(head));
	shared->reader = getpid();
}

static void add_ring(struct channel *channel, struct engine *engine, char *area)
{
	u32 number = channel->nr_rings;
	struct mt_channel_ring *ring = &channel->shared->rings[number];

	vec_push(&engine->rings, (struct engine_ring){ .head = &ring->head,
						       .tail = &ring->tail,
						       .data = (const u8 *)area,
						       .size = channel->ring_bytes });
	channel->rings[number].area = area;
	channel->nr_rings = number + 1;
	__atomic_store_n(&channel->shared->nr_rings, number + 1, __ATOMIC_RELEASE);
}

void channel_connect(struct channel *channel, struct engine *engine)
{
	struct mt_channel *shared = channel->shared;
	unsigned int i;

	shared->magic = MT_CHANNEL_MAGIC;
	shared->sample_bytes = engine->settings->sample_bytes;
	shared->pid_namespace = namespace_of(getpid(), "pid");
	shared->time_namespace = namespace_of(getpid(), "time");
	shared->address_space = channel->address_space;
	shared->has_raised_limit = channel->limit == LIMIT_RAISED;
	engine->address_space = channel->address_space;
	shared->ring_bytes = channel->ring_bytes;
	shared->first_ring = engine->rings.count;
	shared->has_module = engine->rings.count > 0;
	shared->nr_cpus = sysconf(_SC_NPROCESSORS_ONLN);
	shared->reader_pid = getpid();
	sign(shared);
	shared->paths_size = 1;
	shared->last_beat = monotonic_time();
	for (i = 0; i < MT_CHANNEL_FIRST_RINGS; i++)
		add_ring(channel, engine, mt_channel_area(shared, channel->ring_bytes, i));
}

static void wake_all(u32 *futex)
{
	__atomic_fetch_add(futex, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}

void channel_stop(struct channel *channel)
{
	__atomic_store_n(&channel->shared->reader, 0, __ATOMIC_RELEASE);
	channel_resume(channel, UINT64_MAX);
}

void channel_beat(struct channel *channel, struct mt_beat *beat)
{
	int i;

	if (beat->flags & MT_BEAT_ALIVE)
		__atomic_store_n(&channel->shared->last_beat, beat->now, __ATOMIC_RELEASE);
	if (beat->flags & MT_BEAT_LOADING)
		__atomic_store_n(&channel->shared->last_loading, beat->now, __ATOMIC_RELEASE);
	if (beat->flags & MT_BEAT_SCANNING)
		__atomic_store_n(&channel->shared->last_scanning, beat->now, __ATOMIC_RELEASE);
	for (i = 0; i < MT_NR_LOSSES; i++)
		beat->lost[i] += __atomic_load_n(&channel->shared->lost[i], __ATOMIC_RELAXED);
}

/* Without a segment for it, the processes make do with the rings that there are. */
static void add_later_ring(struct channel *channel, struct engine *engine)
{
	u32 number = channel->nr_rings;
	char *area;
	int id;

	if (number == MT_CHANNEL_RINGS)
		return;
	area = segment_create(&channel->segments, mt_channel_area_bytes(channel->ring_bytes), &id);
	if (!area)
		return;
	channel->shared->rings[number].segment = id;
	add_ring(channel, engine, area);
}

static void serve_requests(struct channel *channel, struct engine *engine)
{
	struct mt_channel *shared = channel->shared;
	u32 owner = __atomic_exchange_n(&shared->wanted_owner, 0, __ATOMIC_ACQ_REL);

	if (owner && !channel->segments.file)
		segments_give(&channel->segments, owner - 1, channel->id);
	if (!__atomic_load_n(&shared->wants_ring, __ATOMIC_ACQUIRE))
		return;
	add_later_ring(channel, engine);
	__atomic_store_n(&shared->wants_ring, false, __ATOMIC_RELEASE);
}

void channel_wait(struct channel *channel, struct engine *engine, int milliseconds)
{
	struct timespec timeout = { .tv_nsec = (long)(milliseconds * MILLISECOND) };
	struct mt_channel *shared = channel->shared;

	serve_requests(channel, engine);
	/* The rings have just been emptied, and threads may be waiting for room. */
	__atomic_store_n(&shared->is_stuck, false, __ATOMIC_RELEASE);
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

bool channel_answer(struct channel *channel, u32 ticket)
{
	if (!__sync_bool_compare_and_swap(mt_request(channel->shared, ticket), ticket, ticket + 1))
		return false;
	wake_all(&channel->shared->resumes);
	return true;
}

void channel_end_request(struct channel *channel, u32 ticket)
{
	u32 *request = mt_request(channel->shared, ticket);

	if (__sync_bool_compare_and_swap(request, ticket, 0) ||
	    __sync_bool_compare_and_swap(request, ticket + 1, 0) ||
	    __sync_bool_compare_and_swap(request, ticket + MT_FAILED_EXEC, 0))
		wake_all(&channel->shared->resumes);
}

bool channel_has_request(const struct channel *channel, u32 state)
{
	return __atomic_load_n(mt_request(channel->shared, state), __ATOMIC_ACQUIRE) == state;
}

bool channel_has_writers(const struct channel *channel)
{
	struct shmid_ds segment;

	/* One attachment is the reader's own. */
	return !channel->segments.file && !shmctl(channel->id, IPC_STAT, &segment) &&
	       segment.shm_nattch > 1;
}

/* The whole pages between two offsets in an area. */
static void give_back(char *area, size_t from, size_t to)
{
	uintptr_t start = page_round_up((uintptr_t)area + from);
	uintptr_t end = ((uintptr_t)area + to) & -PAGE_BYTES;

	if (start < end)
		madvise((void *)start, end - start, MADV_REMOVE);
}

/*
 * A process that was stopped in mid-record finishes it when it runs again, so it must keep the
 * ring's stacks and the place for that record. Closing the ring keeps every other writer out.
 */
static void trim_ring(struct channel *channel, unsigned int number)
{
	struct mt_channel_ring *shared = &channel->shared->rings[number];
	struct channel_ring *ring = &channel->rings[number];
	size_t records_bytes = channel->ring_bytes + MT_RING_SLACK;
	size_t place = ring->last_head % channel->ring_bytes;
	bool is_taken;

	__atomic_store_n(&shared->is_closed, true, __ATOMIC_SEQ_CST);
	is_taken = __atomic_load_n(&shared->head.writing, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&shared->head.head, __ATOMIC_ACQUIRE) == ring->last_head &&
	    __atomic_load_n(&shared->tail.tail, __ATOMIC_ACQUIRE) == ring->last_head) {
		/* Its second record may start again at the beginning. */
		give_back(ring->area, MT_CHANNEL_EVENT_ROOM, place);
		give_back(ring->area, place + MT_CHANNEL_EVENT_ROOM,
			  is_taken ? records_bytes : mt_channel_area_bytes(channel->ring_bytes));
		ring->trimmed_head = ring->last_head;
	}
	__atomic_store_n(&shared->is_closed, false, __ATOMIC_RELEASE);
}

void channel_reclaim_rings(struct channel *channel)
{
	unsigned int i;

	for (i = 0; i < channel->nr_rings; i++) {
		struct mt_ring_head *shared = &channel->shared->rings[i].head;
		u64 holder = __atomic_load_n(&shared->writing, __ATOMIC_ACQUIRE);
		u64 head = __atomic_load_n(&shared->head, __ATOMIC_ACQUIRE);
		struct channel_ring *ring = &channel->rings[i];

		if (holder && (holder > INT_MAX ||
			       !process_is_alive(outer_pid(&channel->namespaces, holder, false))))
			__sync_bool_compare_and_swap(&shared->writing, holder, 0);
		if (i >= MT_CHANNEL_FIRST_RINGS && head == ring->last_head &&
		    head != ring->trimmed_head)
			trim_ring(channel, i);
		ring->last_head = head;
	}
}
