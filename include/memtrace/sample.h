/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Poisson sampling by bytes, without floating point. A block of S bytes is
 * taken with probability 1 - exp(-S / mean), whatever came before it.
 */
#ifndef MEMTRACE_SAMPLE_H
#define MEMTRACE_SAMPLE_H

#include <memtrace/types.h>

#define MT_MAX_SAMPLE_BYTES (1ULL << 32)

/* One for each thread. */
struct mt_sampler {
	__u64 until; /* bytes up to the next sampled one */
	__u64 random;
};

/* log2(@x) with 24 bits of fraction: squaring the mantissa shifts out one bit at a time. */
static inline __u64 mt_log2_fixed(__u32 x)
{
	unsigned int i, whole = 31 - __builtin_clz(x);
	__u64 mantissa = (__u64)x << (31 - whole), log = whole;

	for (i = 0; i < 24; i++) {
		mantissa = mantissa * mantissa >> 31;
		log = log << 1 | mantissa >> 32;
		mantissa >>= mantissa >> 32;
	}
	return log;
}

/* Draw the next gap from the exponential distribution, as -ln(uniform) * mean. */
static inline void mt_sampler_draw(struct mt_sampler *sampler, __u64 mean)
{
	const __u64 ln2 = 11629080; /* with 24 bits of fraction */
	__u32 uniform;

	sampler->random += 0xa0761d6478bd642fULL;
	uniform = mt_hash(mt_hash(0, sampler->random), sampler->random) >> 32 | 1;
	sampler->until = ((((32ULL << 24) - mt_log2_fixed(uniform)) * ln2 >> 24) * mean >> 24) + 1;
}

mt_inline bool mt_sampler_takes(struct mt_sampler *sampler, __u64 size, __u64 mean)
{
	if (mt_likely(size < sampler->until)) {
		sampler->until -= size;
		return false;
	}
	mt_sampler_draw(sampler, mean);
	return true;
}

/*
 * The sampled blocks that are live, so that only their releases are written.
 * It is lock-free and may answer yes wrongly, never no: a bucket that has
 * overflowed claims every block.
 */
#define MT_SAMPLED_BUCKET_BITS 16
#define MT_SAMPLED_WAYS 7

struct mt_sampled_set {
	struct mt_sampled_bucket {
		__u64 keys[MT_SAMPLED_WAYS];
		__u64 overflowed;
	} buckets[1 << MT_SAMPLED_BUCKET_BITS];
};

mt_inline __u64 mt_sampled_key(__u64 owner, __u64 address)
{
	return mt_hash(mt_hash(0, owner), address) | 1;
}

mt_inline bool mt_sampled_replace(struct mt_sampled_bucket *bucket, __u64 old, __u64 key)
{
	unsigned int i;

	for (i = 0; i < MT_SAMPLED_WAYS; i++)
		if (__atomic_load_n(&bucket->keys[i], __ATOMIC_RELAXED) == old &&
		    __sync_bool_compare_and_swap(&bucket->keys[i], old, key))
			return true;
	return false;
}

static inline void mt_sampled_add(struct mt_sampled_set *set, __u64 key)
{
	struct mt_sampled_bucket *bucket = &set->buckets[key >> (64 - MT_SAMPLED_BUCKET_BITS)];

	if (!mt_sampled_replace(bucket, 0, key))
		__atomic_store_n(&bucket->overflowed, 1, __ATOMIC_RELAXED);
}

static inline bool mt_sampled_take(struct mt_sampled_set *set, __u64 key)
{
	struct mt_sampled_bucket *bucket = &set->buckets[key >> (64 - MT_SAMPLED_BUCKET_BITS)];

	return mt_sampled_replace(bucket, key, 0) ||
	       __atomic_load_n(&bucket->overflowed, __ATOMIC_RELAXED);
}

#endif
