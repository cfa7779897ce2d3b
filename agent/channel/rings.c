// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Getting an event into a ring, or else into the count of losses. */
#include "../agent.h"

#include <memtrace/encode.h>

#define PREFETCH_WORDS 128
/* For a ring that another writer has. */
#define SHORT_NAP (SECOND / 20000)
/* A process with a ring in use for each CPU waits this long for one of those, before it adds one. */
#define CROWDED_PATIENCE (SECOND / 50)
#define MOST_OWN_RINGS 64
/* Of the later rings that other processes have, so that brief collisions cost no system call. */
#define KEPT_OTHERS_RINGS 1
#define CLAIM_INTERVAL (SECOND / 1000)

/* A ring that this thread has taken. */
struct lease {
	struct mt_channel_ring *ring;
	char *area;
	unsigned int number;
};

enum outcome { TAKEN, FULL, BUSY };

/* Where this process has each ring's area, or NULL. It is read only with the ring taken. */
static char *areas[MT_CHANNEL_RINGS];

static unsigned int nr_rings(void)
{
	unsigned int count = load(channel->nr_rings);

	return count < MT_CHANNEL_RINGS ? count : MT_CHANNEL_RINGS;
}

void find_first_rings(struct mt_channel *shared)
{
	unsigned int i;

	for (i = 0; i < MT_CHANNEL_FIRST_RINGS; i++)
		areas[i] = mt_channel_area(shared, shared->ring_bytes, i);
}

void unlock_own_rings(void)
{
	__u64 pid = own_pid();
	unsigned int i;

	for (i = 0; i < nr_rings(); i++)
		if (load(channel->rings[i].head.writing) == pid)
			__sync_bool_compare_and_swap(&channel->rings[i].head.writing, pid, 0);
}

static size_t area_bytes(void)
{
	return mt_channel_area_bytes(channel->ring_bytes);
}

bool is_ring_area(const void *address)
{
	unsigned int i, count = nr_rings();

	for (i = 0; i < count; i++)
		if (address == load(areas[i]))
			return true;
	return false;
}

void count_loss(enum mt_loss loss)
{
	__atomic_fetch_add(&channel->lost[loss], 1, __ATOMIC_RELAXED);
}

static inline bool has_room(struct mt_channel_ring *ring)
{
	__u64 end = ring->head.head + MT_CHANNEL_EVENT_ROOM;

	if (mt_likely(end - ring->known_tail <= channel->ring_bytes))
		return true;
	ring->known_tail = load(ring->tail.tail);
	return end - ring->known_tail <= channel->ring_bytes;
}

static inline void release_ring(struct mt_channel_ring *ring)
{
	store(ring->head.writing, 0);
}

mt_inline enum outcome try_ring(struct lease *lease, const struct thread *thread,
				unsigned int number)
{
	struct mt_channel_ring *ring = &channel->rings[number];
	bool is_open;

	if (!__sync_bool_compare_and_swap(&ring->head.writing, 0, thread->pid))
		return BUSY;
	*lease = (struct lease){ ring, load(areas[number]), number };
	is_open = lease->area && !load(ring->is_closed);
	if (mt_likely(is_open && has_room(ring)))
		return TAKEN;
	release_ring(ring);
	return is_open ? FULL : BUSY;
}

/* A thread keeps to the ring that it last found free, so those that run at once spread out. */
static enum outcome try_attached_rings(struct lease *lease, bool walks)
{
	unsigned int i, count = nr_rings();
	enum outcome outcome;

	for (i = 0; i < count; i++) {
		if (!load(areas[i]) || i == MT_CHANNEL_PLAIN_RING)
			continue;
		outcome = try_ring(lease, &self, i);
		if (outcome == BUSY)
			continue;
		self.ring = i;
		return outcome;
	}
	return walks ? BUSY : try_ring(lease, &self, MT_CHANNEL_PLAIN_RING);
}

/*
 * A thread takes a ring before it reads its area. So once that is NULL, only a thread of ours that
 * has the ring already can be using it.
 */
static void detach_ring(unsigned int number)
{
	char *area = __atomic_exchange_n(&areas[number], NULL, __ATOMIC_SEQ_CST);

	if (area && load(channel->rings[number].head.writing) == self.pid)
		__sync_bool_compare_and_swap(&areas[number], NULL, area);
	else if (area)
		detach_segment(area, area_bytes());
}

/* Their holders may be stopped for days. Returns how many rings our own threads have. */
static unsigned int detach_others_rings(void)
{
	unsigned int i, nr_own = 0, nr_others = 0, count = nr_rings();

	for (i = 0; i < count; i++) {
		__u64 holder = load(areas[i]) ? load(channel->rings[i].head.writing) : 0;

		if (holder == self.pid) {
			nr_own++;
		} else if (holder && i >= MT_CHANNEL_FIRST_RINGS) {
			nr_others++;
			if (nr_others > KEPT_OTHERS_RINGS)
				detach_ring(i);
		}
	}
	return nr_own;
}

/* Returns MT_CHANNEL_RINGS if there is none. */
static unsigned int find_free_ring(void)
{
	unsigned int i, count = nr_rings();

	for (i = MT_CHANNEL_FIRST_RINGS; i < count; i++)
		if (!load(areas[i]) && !load(channel->rings[i].head.writing))
			return i;
	return MT_CHANNEL_RINGS;
}

/* For when every attached ring is taken. Returns how long to wait before the next try. */
static __u64 attach_another_ring(__u64 waited)
{
	unsigned int number, nr_own;
	char *area;

	if (!may_attach())
		return SHORT_NAP;
	nr_own = detach_others_rings();
	if (nr_own >= (waited < CROWDED_PATIENCE ? channel->nr_cpus : MOST_OWN_RINGS))
		return SHORT_NAP;
	number = find_free_ring();
	if (number == MT_CHANNEL_RINGS) {
		if (!__atomic_exchange_n(&channel->wants_ring, true, __ATOMIC_SEQ_CST))
			wake_reader();
		return SHORT_NAP;
	}
	area = attach_segment(channel->rings[number].segment, area_bytes(), true);
	if (!area)
		return SHORT_NAP;
	if (!__sync_bool_compare_and_swap(&areas[number], NULL, area))
		detach_segment(area, area_bytes());
	return 0;
}

mt_out_of_line bool take_ring_slowly(struct lease *lease, bool walks)
{
	__u64 nap, since = now();
	enum outcome outcome;
	__u32 resumes;

	do {
		resumes = load(channel->resumes);
		outcome = try_attached_rings(lease, walks);
		if (outcome == TAKEN)
			return true;
		if (outcome == FULL && load(channel->is_stuck))
			return false;
		if (outcome == FULL)
			wake_reader();
		nap = outcome == FULL ? LONG_NAP : attach_another_ring(now() - since);
		if (outcome == BUSY && nap && process->gave_up)
			return false;
	} while (wait_for_reader(resumes, since, nap));
	if (outcome == FULL)
		store(channel->is_stuck, true);
	else
		process->gave_up = true;
	return false;
}

/*
 * Each record that is stamped so ends another ring's claim to be the only one in use. After a claim,
 * the next record is stamped so too, and is thus later than any that missed the claim.
 */
static __u64 stamp(const struct lease *lease)
{
	struct mt_channel_ring *ring = lease->ring;
	__u32 sole;

	ring->last_time = now();
	sole = load(channel->sole_ring);
	if (sole == lease->number + 1) {
		ring->last_cycles = read_counter();
	} else if (sole) {
		__atomic_store_n(&channel->sole_ring, 0, __ATOMIC_SEQ_CST);
	} else if (ring->last_time > ring->claim_due) {
		ring->claim_due = ring->last_time + CLAIM_INTERVAL;
		ring->last_cycles = 0;
		__atomic_store_n(&channel->sole_ring, lease->number + 1, __ATOMIC_SEQ_CST);
	}
	return ring->last_time;
}

/* Exact times only order the rings among themselves, and the clock is most of what a call costs. */
mt_inline __u64 stamp_heap_call(const struct lease *lease)
{
	const struct mt_channel_ring *ring = lease->ring;

	if (load(channel->sole_ring) == lease->number + 1 &&
	    read_counter() - ring->last_cycles < counts_within(MT_COARSE_TICK))
		return ring->last_time;
	return stamp(lease);
}

/* Only the arguments in @possible are read. */
mt_inline void write_args(const struct lease *lease, const struct mt_event *event,
			  enum mt_type type, unsigned int possible)
{
	struct mt_channel_ring *ring = lease->ring;
	__u64 head = ring->head.head;
	size_t offset = head & (channel->ring_bytes - 1);
	__u64 *end, *record = (__u64 *)(lease->area + offset);

	/* The reader's CPU had the lines ahead last, and a later lock would wait for them. */
	prefetch_for_writing(&record[PREFETCH_WORDS]);
	if (possible == MT_ALL_ARGS)
		end = mt_encode(record, event, FXT_INLINE_THREAD);
	else
		end = mt_encode_event(record, event, type, possible, FXT_INLINE_THREAD);
	store(ring->head.head, head + (end - record) * sizeof(*record));
}

static void write_record(const struct lease *lease, const struct mt_event *event)
{
	write_args(lease, event, event->type, MT_ALL_ARGS);
}

static inline __u64 stack_id(unsigned int ring, __u64 hash)
{
	return mt_stack_id(channel->first_ring + ring, hash);
}

static inline bool reader_has(const struct mt_channel_stacks *stacks, __u64 hash)
{
	return stacks->hashes[hash % MT_STACK_SLOTS] == hash;
}

mt_out_of_line void write_frames(const struct lease *lease, struct mt_channel_stacks *stacks,
				 __u64 hash, bool cut)
{
	struct mt_event event = { MT_RAW_STACK, self.pid, self.tid, now(),
				  .arg.frames = { stack_id(lease->number, hash), cut } };

	event.text[MT_TEXT_ADDRESSES] =
		(struct mt_text){ stacks->frames.pc, stacks->frames.count * sizeof(__u64) };
	write_record(lease, &event);
	stacks->hashes[hash % MT_STACK_SLOTS] = hash;
}

mt_out_of_line bool write_python(const struct lease *lease, const struct mt_python_walk *walk,
				 __u64 hash, __u64 native)
{
	struct mt_event event = {};
	unsigned int ring = self.ring;
	bool is_described = python_describe(walk, channel->first_ring + lease->number, &event);

	/* The code objects went through another ring, whose caches the thread has no use for. */
	self.ring = ring;
	if (!is_described)
		return false;
	event.pid = self.pid;
	event.tid = self.tid;
	event.time = now();
	event.arg.python_stack.id = stack_id(lease->number, hash);
	event.arg.python_stack.native = stack_id(lease->number, native);
	write_record(lease, &event);
	return true;
}

/* Returns the hash of the stack with the thread's Python frames in it, or else @native. */
mt_out_of_line __u64 add_python(const struct lease *lease, struct mt_channel_stacks *stacks,
				__u64 native, __u64 found, __u64 time)
{
	struct mt_python_walk walk;
	__u32 *walks = python_walk(&walk, &stacks->python, found, time);
	__u64 hash;

	if (!walks)
		return native;
	hash = mt_python_stack_hash(&walk, native);
	if (!reader_has(stacks, hash)) {
		if (!write_python(lease, &walk, hash, native))
			hash = native;
		stacks->hashes[hash % MT_STACK_SLOTS] = hash;
	}
	python_end_walk(walks);
	return hash;
}

mt_inline __u64 name_stack(const struct lease *lease, const struct frame *caller, __u64 time)
{
	struct mt_channel_stacks *stacks =
		(void *)(lease->area + channel->ring_bytes + MT_RING_SLACK);
	struct native_stack stack = recall_stack(caller, stacks);

	if (!stack.hash || !reader_has(stacks, stack.hash)) {
		stack = walk_stack(caller, stacks);
		if (!reader_has(stacks, stack.hash))
			write_frames(lease, stacks, stack.hash, stack.cut);
	}
	if (stack.interpreter || (stack.cut && interpreter))
		stack.hash = add_python(lease, stacks, stack.hash, stack.interpreter, time);
	return stack_id(lease->number, stack.hash);
}

/* A walk that meets new code tells of it through another ring, and keeps this one meanwhile. */
mt_inline bool put(const struct thread *thread, struct mt_event *event, unsigned int possible,
		   const struct frame *caller, enum mt_loss loss)
{
	const enum mt_type type = event->type;
	struct lease lease;
	bool wakes;
	__u64 head;

	if (mt_unlikely(try_ring(&lease, thread, thread->ring) != TAKEN) &&
	    !take_ring_slowly(&lease, caller)) {
		count_loss(loss);
		return false;
	}
	head = lease.ring->head.head;
	event->time = type <= MT_FREE ? stamp_heap_call(&lease) : stamp(&lease);
	if (caller)
		event->arg.stack = name_stack(&lease, caller, event->time);
	/* It must not seem older than its stack's records. */
	if (mt_unlikely(lease.ring->head.head != head))
		event->time = stamp(&lease);
	event->pid = thread->pid;
	event->tid = thread->tid;
	write_args(&lease, event, type, possible);
	wakes = lease.ring->head.head >= lease.ring->wake_at;
	if (wakes)
		lease.ring->wake_at = lease.ring->head.head + channel->ring_bytes / 2;
	release_ring(lease.ring);
	if (mt_unlikely(process->gave_up) && lease.number != MT_CHANNEL_PLAIN_RING)
		process->gave_up = false;
	if (wakes)
		wake_reader();
	return true;
}

bool emit(struct mt_event *event, const struct frame *caller, enum mt_loss loss)
{
	return put(&self, event, MT_ALL_ARGS, caller, loss);
}

/* To clear the whole event would take as long as all the rest. */
void emit_malloc(const struct thread *thread, __u64 address, __u64 size, const struct frame *caller)
{
	struct mt_event event;

	event.type = MT_MALLOC;
	event.arg.heap.stack = 0;
	event.arg.heap.address = address;
	event.arg.heap.size = size;
	put(thread, &event, MT_USUAL_MALLOC, caller, MT_LOSS_HEAP);
}

void emit_free(const struct thread *thread, __u64 address, __u64 return_address)
{
	struct mt_event event;

	event.type = MT_FREE;
	event.arg.heap.address = address;
	event.arg.heap.caller = return_address;
	put(thread, &event, MT_USUAL_FREE, NULL, MT_LOSS_HEAP);
}
