// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/rings.h"

#define WRITER_SPINS 2000
/* A writer that takes longer is stopped or dead, and must not hold up the others. */
#define WRITER_PATIENCE SECOND
/* A header and a time. */
#define MIN_RECORD_WORDS 2

void rings_init(struct ring_set *set, const struct engine *engine)
{
	*set = (struct ring_set){ .engine = engine };
}

static void adopt_new_rings(struct ring_set *set)
{
	size_t i;

	for (i = set->rings.count; i < set->engine->rings.count; i++)
		vec_add(&set->rings)->shared = set->engine->rings.at[i];
}

void rings_free(struct ring_set *set)
{
	vec_free(&set->rings);
	vec_free(&set->pending);
}

static bool is_quiet(const struct ring *ring)
{
	int spins;

	for (spins = 0; spins < WRITER_SPINS; spins++)
		if (!__atomic_load_n(&ring->shared.head->writing, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

u64 rings_look(struct ring_set *set, u64 now)
{
	u64 until = now;

	adopt_new_rings(set);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	set->pending.count = 0;
	vec_for_each(ring, &set->rings) {
		if (!ring->shared.wait_for_writer || is_quiet(ring))
			ring->quiet_at = now;
		else if (now - ring->quiet_at < WRITER_PATIENCE)
			until = min(until, ring->quiet_at);
		ring->limit = __atomic_load_n(&ring->shared.head->head, __ATOMIC_ACQUIRE);
		/* Skipping a corrupt ring moves the position here, and that must stay aligned. */
		ring->limit -= ring->limit % sizeof(u64);
		if (ring->limit != ring->position)
			vec_push(&set->pending, ring);
	}
	return until;
}

static size_t offset_in(const struct ring *ring)
{
	return ring->position & (ring->shared.size - 1);
}

static const u64 *next_record(const struct ring *ring)
{
	return (const u64 *)(ring->shared.data + offset_in(ring));
}

/* The ring with the oldest record. Lowers @until to the time of any other ring's oldest. */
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

/* The words of the next records up to @until that lie end to end, or 0 if they are corrupt. */
static size_t measure_run(const struct ring *ring, u64 until, size_t capacity)
{
	size_t before_wrap = (ring->shared.size - offset_in(ring)) / sizeof(u64);
	size_t available = (ring->limit - ring->position) / sizeof(u64);
	size_t last_start = min(min(available, before_wrap), capacity - FXT_MAX_WORDS);
	const u64 *run = next_record(ring);
	size_t length = 0;

	if (unlikely(available > ring->shared.size / sizeof(u64)))
		return 0;
	do {
		size_t words = fxt_words(run[length]);

		if (unlikely(words < MIN_RECORD_WORDS || words > available - length))
			return 0;
		__builtin_prefetch(run + length + PREFETCH_WORDS);
		length += words;
	} while (length < last_start && mt_record_time(run + length) <= until);
	return length;
}

static size_t take_run(struct ring_set *set, struct ring *ring, u64 until, u64 *out,
		       size_t capacity)
{
	size_t length = measure_run(ring, until, capacity);

	if (unlikely(!length)) {
		ring->position = ring->limit;
		set->nr_corrupt++;
		return 0;
	}
	memcpy(out, next_record(ring), length * sizeof(u64));
	ring->position += length * sizeof(u64);
	return length;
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
		__atomic_store_n(&(*ring)->shared.tail->tail, (*ring)->position, __ATOMIC_RELEASE);
	return count;
}
