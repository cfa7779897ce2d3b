// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/rings.h"

#define WRITER_SPINS 2000
/* A writer that takes longer is stopped or dead, and must not hold up the others. */
#define WRITER_PATIENCE SECOND

static bool is_quiet(const struct ring *ring)
{
	int spins;

	for (spins = 0; spins < WRITER_SPINS; spins++)
		if (!__atomic_load_n(&ring->shared->writing, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

u64 rings_look(struct ring_set *set, u64 now)
{
	u64 until = now;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	set->pending.count = 0;
	vec_for_each(ring, &set->rings) {
		if (ring->is_channels || is_quiet(ring))
			ring->quiet_at = now;
		else if (now - ring->quiet_at < WRITER_PATIENCE)
			until = min(until, ring->quiet_at);
		ring->limit = __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
		if (ring->limit != ring->position)
			vec_push(&set->pending, ring);
	}
	return until;
}

static const u64 *next_record(const struct ring *ring)
{
	return (const u64 *)((const u8 *)ring->shared + MT_RING_DATA +
			     (ring->position & (ring->size - 1)));
}

/* The ring with the oldest record, and the time up to which no other ring has one. */
static struct ring *find_oldest(const struct ring_set *set, u64 *until)
{
	struct ring *oldest = NULL;
	u64 time, oldest_time = *until;

	vec_for_each(ring, &set->pending) {
		if ((*ring)->position == (*ring)->limit)
			continue;
		time = mt_record_time(next_record(*ring));
		if (time <= oldest_time) {
			*until = oldest_time;
			oldest_time = time;
			oldest = *ring;
		} else {
			*until = min(*until, time);
		}
	}
	return oldest;
}

/* Take records that lie end to end, with one copy. */
static size_t take_run(struct ring_set *set, struct ring *ring, u64 until, u64 *out,
		       size_t capacity)
{
	size_t before_wrap = (ring->size - (ring->position & (ring->size - 1))) / sizeof(u64);
	size_t words, taken = 0, available = (ring->limit - ring->position) / sizeof(u64);
	size_t stop = min(min(available, before_wrap), capacity - FXT_MAX_WORDS);
	const u64 *run = next_record(ring);

	do {
		words = fxt_words(run[taken]);
		if (unlikely(words < 2 || words > available - taken ||
			     available > ring->size / sizeof(u64))) {
			ring->position = ring->limit;
			set->corrupt++;
			return 0;
		}
		taken += words;
	} while (taken < stop && mt_record_time(run + taken) <= until);
	memcpy(out, run, taken * sizeof(u64));
	ring->position += taken * sizeof(u64);
	return taken;
}

size_t rings_merge(struct ring_set *set, u64 until, u64 *out, size_t capacity)
{
	size_t count = 0;

	while (capacity - count > FXT_MAX_WORDS) {
		u64 run_until = until;
		struct ring *ring = find_oldest(set, &run_until);

		if (!ring)
			break;
		count += take_run(set, ring, run_until, out + count, capacity - count);
	}
	vec_for_each(ring, &set->pending)
		__atomic_store_n(&(*ring)->tail->tail, (*ring)->position, __ATOMIC_RELEASE);
	return count;
}
