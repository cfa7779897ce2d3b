// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Getting an event into a ring, or else into the count of losses. */
#include "agent.h"

#include <linux/futex.h>
#include <time.h>

/* How long threads wait for a reader that has stopped beating, and for one that is stuck. */
#define READER_PATIENCE (SECOND * 9 / 10)
#define LONGEST_WAIT (120 * SECOND)
#define RECHECK (SECOND / 50)
/* Enough for a stack's addresses and the record after them. */
#define EVENT_ROOM (4U << 10)
#define PREFETCH_WORDS 128
/* The rest are for the records that a walk itself needs to write. */
#define WALKING_RINGS (MT_CHANNEL_RINGS - 4)

/* The vDSO's, once found: another library, such as libfaketime, may replace the C library's. */
static int (*read_clock)(clockid_t clock, struct timespec *time) = clock_gettime;

static bool take_clock(const struct library *library, void *unused __attribute__((unused)))
{
	void *function = find_in(library, "__vdso_clock_gettime");

	if (function)
		read_clock = function;
	return function;
}

/* An exec keeps the pid but ends the other threads, which may have left rings locked. */
void rings_start(void)
{
	__u64 pid = system_call(SYS_getpid, 0, 0, 0, 0);
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_RINGS && i <= load(channel->last_ring); i++)
		__sync_bool_compare_and_swap(
			&mt_channel_ring(channel, channel->ring_bytes, i)->head.writing, pid, 0);
	each_library(take_clock, NULL);
}

static __u64 now(void)
{
	struct timespec time;

	read_clock(CLOCK_MONOTONIC, &time);
	return time.tv_sec * SECOND + time.tv_nsec;
}

void count_loss(enum mt_loss loss)
{
	__atomic_fetch_add(&channel->lost[loss], 1, __ATOMIC_RELAXED);
}

static void wake_reader(void)
{
	__atomic_fetch_add(&channel->wakes, 1, __ATOMIC_SEQ_CST);
	system_call(SYS_futex, (long)&channel->wakes, FUTEX_WAKE, 1, 0);
}

/* Returns false, at once, if the reader is not worth waiting for. */
static bool wait_for_reader(__u32 resumes, __u64 since)
{
	__u64 time = now();

	if (load(channel->stopped) || time > load(channel->last_beat) + READER_PATIENCE ||
	    time > since + LONGEST_WAIT)
		return false;
	wake_reader();
	system_call(SYS_futex, (long)&channel->resumes, FUTEX_WAIT, resumes,
		    (long)&(struct timespec){ 0, RECHECK });
	return true;
}

static inline bool has_room(struct mt_channel_ring *ring)
{
	__u64 end = ring->head.head + EVENT_ROOM;

	if (mt_likely(end - ring->known_tail <= channel->ring_bytes))
		return true;
	ring->known_tail = load(ring->tail.tail);
	return end - ring->known_tail <= channel->ring_bytes;
}

static inline struct mt_channel_ring *try_ring(unsigned int number)
{
	struct mt_channel_ring *ring = mt_channel_ring(channel, channel->ring_bytes, number);

	return __sync_bool_compare_and_swap(&ring->head.writing, 0, self.pid) ? ring : NULL;
}

static inline void release_ring(struct mt_channel_ring *ring)
{
	store(ring->head.writing, 0);
}

/* Returns NULL, and lets go of it, if the ring is full. */
static inline struct mt_channel_ring *keep_if_roomy(struct mt_channel_ring *ring)
{
	if (mt_likely(!ring || has_room(ring)))
		return ring;
	release_ring(ring);
	return NULL;
}

/* A thread keeps to the ring that it last found free, so those that run at once spread out. */
static struct mt_channel_ring *try_rings(unsigned int *number, unsigned int count)
{
	struct mt_channel_ring *ring = NULL;
	unsigned int i;

	for (i = 0; i < count && !ring; i++) {
		*number = i;
		ring = try_ring(i);
	}
	if (*number > load(channel->last_ring))
		store(channel->last_ring, *number);
	self.ring = *number % WALKING_RINGS;
	return keep_if_roomy(ring);
}

mt_out_of_line struct mt_channel_ring *take_ring_slowly(unsigned int *number, bool walks)
{
	struct mt_channel_ring *ring;
	__u64 since = now();
	__u32 resumes;

	do {
		resumes = load(channel->resumes);
		ring = try_rings(number, walks ? WALKING_RINGS : MT_CHANNEL_RINGS);
	} while (!ring && !process->gave_up && wait_for_reader(resumes, since));
	process->gave_up = !ring;
	return ring;
}

static inline struct mt_channel_ring *take_ring(unsigned int *number, bool walks)
{
	struct mt_channel_ring *ring;

	*number = self.ring;
	ring = keep_if_roomy(try_ring(*number));
	return mt_likely(ring) ? ring : take_ring_slowly(number, walks);
}

mt_inline void write_record(struct mt_channel_ring *ring, const struct mt_event *event)
{
	__u64 head = ring->head.head;
	size_t offset = head & (channel->ring_bytes - 1);
	__u64 *end, *record = (__u64 *)((char *)ring + MT_RING_DATA + offset);

	/* The reader's CPU had the lines ahead last, and a later lock would wait for them. */
	__asm__("prefetchw %0" : : "m"(record[PREFETCH_WORDS]));
	end = mt_encode(record, event, FXT_INLINE_THREAD);
	store(ring->head.head, head + (end - record) * sizeof(*record));
}

static inline __u64 stack_id(unsigned int ring, __u64 hash)
{
	return mt_stack_id(channel->first_ring + ring, hash);
}

mt_out_of_line __u64 walk_and_write(struct mt_channel_ring *ring, unsigned int number,
				    struct mt_channel_stacks *stacks, const struct frame *caller)
{
	struct mt_event event;
	bool cut;
	__u64 hash = walk_stack(caller, stacks, &cut);

	if (stacks->hashes[hash % MT_STACK_SLOTS] == hash)
		return hash;
	event = (struct mt_event){ MT_RAW_STACK, self.pid, self.tid, now(),
				   .arg.frames = { stack_id(number, hash), cut } };
	event.text[MT_TEXT_ADDRESSES] =
		(struct mt_text){ stacks->frames.pc, stacks->frames.count * sizeof(__u64) };
	write_record(ring, &event);
	stacks->hashes[hash % MT_STACK_SLOTS] = hash;
	return hash;
}

static inline __u64 name_stack(struct mt_channel_ring *ring, unsigned int number,
			       const struct frame *caller)
{
	struct mt_channel_stacks *stacks =
		(void *)((char *)ring + MT_RING_DATA + channel->ring_bytes + MT_RING_SLACK);
	__u64 hash = recall_stack(caller, stacks);

	if (!hash || stacks->hashes[hash % MT_STACK_SLOTS] != hash)
		hash = walk_and_write(ring, number, stacks, caller);
	return stack_id(number, hash);
}

/* A walk that meets new code tells of it through another ring, and keeps this one meanwhile. */
bool emit(struct mt_event *event, const struct frame *caller, enum mt_loss loss)
{
	unsigned int number;
	struct mt_channel_ring *ring = take_ring(&number, caller);
	bool wakes;

	if (mt_unlikely(!ring)) {
		count_loss(loss);
		return false;
	}
	if (caller)
		event->arg.stack = name_stack(ring, number, caller);
	event->pid = self.pid;
	event->tid = self.tid;
	event->time = now();
	write_record(ring, event);
	wakes = ring->head.head >= ring->wake_at;
	if (wakes)
		ring->wake_at = ring->head.head + channel->ring_bytes / 2;
	release_ring(ring);
	if (wakes)
		wake_reader();
	return true;
}

/* Wait until the reader has dealt with all that has been written. */
void hold(enum mt_hold_reason reason)
{
	struct mt_event event = { .type = MT_HOLD, .arg.hold.reason = reason };
	__u32 resumes;

	if (!emit(&event, NULL, MT_LOSS_HOLD))
		return;
	do {
		resumes = load(channel->resumes);
		if (load(channel->resumed_until) >= event.time)
			return;
	} while (wait_for_reader(resumes, event.time));
	count_loss(MT_LOSS_HOLD);
}
