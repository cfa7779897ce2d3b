// SPDX-License-Identifier: GPL-2.0-or-later
#include "unit.h"

#include <math.h>
#include <memtrace/sample.h>
#include <pthread.h>
#include <unistd.h>

#define ONE (1 << 24)

TEST(log2_is_right_to_its_last_two_bits)
{
	for (u64 bit = 0; bit < 32; bit++)
		expect_equal(mt_log2_fixed(1U << bit), bit * ONE);
	expect(mt_log2_fixed(UINT32_MAX) < 32ULL * ONE);
	for (int i = 0; i < 100000; i++) {
		u32 x = (u32)random_word() >> i % 32 | 1;

		expect_that(fabs((double)mt_log2_fixed(x) - log2(x) * ONE) < 2, "wrong for %u", x);
	}
}

/* To within five standard deviations. */
static void expect_rate(u64 taken, u64 trials, u64 size, u64 mean)
{
	double chance = 1 - exp(-(double)size / (double)mean), wanted = chance * (double)trials;

	expect_that(fabs((double)taken - wanted) <= 5 * sqrt(wanted * (1 - chance)) + 1,
		    "took %llu blocks of %llu with mean %llu, not about %.0f", taken, size, mean,
		    wanted);
}

static const u64 means[] = { 1, 64, 4096, 512 << 10, MT_MAX_SAMPLE_BYTES };

/* The sizes take turns, which would fool a sampler with any period of its own. */
TEST_EACH(blocks_are_taken_at_the_poisson_rate, ARRAY_SIZE(means))
{
	const u64 mean = means[run], trials = 100000;
	const u64 sizes[] = { 0, 1, mean / 64, mean / 2, mean, 3 * mean, 30 * mean };
	struct mt_sampler sampler = { .random = run };
	u64 taken[ARRAY_SIZE(sizes)] = {};

	mt_sampler_draw(&sampler, mean);
	for (u64 trial = 0; trial < trials; trial++)
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			taken[i] += mt_sampler_takes(&sampler, sizes[i], mean);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		expect_rate(taken[i], trials, sizes[i], mean);
}

TEST(the_first_blocks_of_threads_are_taken_at_the_same_rate)
{
	const u64 threads = 100000;
	u64 taken = 0;

	for (u64 tid = 0; tid < threads; tid++) {
		struct mt_sampler sampler = { .random = tid };

		mt_sampler_draw(&sampler, 4096);
		taken += mt_sampler_takes(&sampler, 1000, 4096);
	}
	expect_rate(taken, threads, 1000, 4096);
}

static bool take(struct mt_sampled_set *set, u64 key)
{
	return mt_sampled_remove(set, key) || mt_sampled_overflowed(set, key);
}

TEST(a_sparse_set_is_exact)
{
	autofree struct mt_sampled_set *set = zalloc(sizeof(*set));

	for (u64 i = 0; i < 10000; i++)
		mt_sampled_add(set, mt_sampled_key(1, 16 * i));
	for (u64 i = 0; i < 10000; i++) {
		expect(!take(set, mt_sampled_key(2, 16 * i)));
		expect(take(set, mt_sampled_key(1, 16 * i)));
		expect(!take(set, mt_sampled_key(1, 16 * i)));
	}
}

TEST(an_overfull_set_never_says_no_wrongly)
{
	const u64 count = (MT_SAMPLED_WAYS + 1) << MT_SAMPLED_BUCKET_BITS;
	autofree struct mt_sampled_set *set = zalloc(sizeof(*set));

	for (u64 i = 0; i < count; i++)
		mt_sampled_add(set, mt_sampled_key(i % 3, 16 * i));
	for (u64 i = 0; i < count; i++)
		expect(take(set, mt_sampled_key(i % 3, 16 * i)));
}

/* Small keys share the first bucket, which these are too few to fill. Returns NULL on a miss. */
static void *add_and_take(void *set)
{
	u64 key = gettid();

	for (int i = 0; i < 200000; i++) {
		mt_sampled_add(set, key);
		if (!take(set, key))
			return NULL;
	}
	return set;
}

TEST(threads_lose_no_keys_of_one_bucket)
{
	autofree struct mt_sampled_set *set = zalloc(sizeof(*set));
	pthread_t other;
	void *result;

	expect(!pthread_create(&other, NULL, add_and_take, set));
	expect(add_and_take(set));
	expect(!pthread_join(other, &result) && result);
	expect(!set->buckets[0].overflowed);
}
