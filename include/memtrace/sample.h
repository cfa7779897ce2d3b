/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Poisson sampling by bytes, without floating point. A block of S bytes is
 * taken with probability 1 - exp(-S / mean), whatever came before it.
 */
#ifndef MEMTRACE_SAMPLE_H
#define MEMTRACE_SAMPLE_H

#include <memtrace/types.h>

#define MT_MAX_SAMPLE_BYTES (1ULL << 32)

/* Logarithms are fixed-point numbers. */
#define MT_FRACTION_BITS 24
#define MT_LN2 11629080ULL
/* Any odd number takes the generator's state through all its values. */
#define MT_RANDOM_STEP 0xa0761d6478bd642fULL

/* One for each thread. */
struct mt_sampler {
	__u64 until; /* bytes up to the next sampled one */
	__u64 random;
};

/* Squaring the mantissa doubles its logarithm, which brings out one bit of that at a time. */
static inline __u64 mt_log2_fixed(__u32 x)
{
	const unsigned int point = 31; /* of the mantissa, which is from 1 up to 2 */
	unsigned int i, whole = point - __builtin_clz(x);
	__u64 mantissa = (__u64)x << (point - whole);
	__u64 log = whole, bit;

	for (i = 0; i < MT_FRACTION_BITS; i++) {
		mantissa = mantissa * mantissa >> point;
		bit = mantissa >> (point + 1);
		log = log << 1 | bit;
		mantissa >>= bit;
	}
	return log;
}

/* Never 0. */
static inline __u32 mt_sampler_random(struct mt_sampler *sampler)
{
	sampler->random += MT_RANDOM_STEP;
	return mt_hash(mt_hash(0, sampler->random), sampler->random) >> 32 | 1;
}

/* Draw the next gap from the exponential distribution: -ln(random / 2^32) * mean. */
static inline void mt_sampler_draw(struct mt_sampler *sampler, __u64 mean)
{
	__u64 minus_log2 = (32ULL << MT_FRACTION_BITS) - mt_log2_fixed(mt_sampler_random(sampler));
	__u64 minus_ln = minus_log2 * MT_LN2 >> MT_FRACTION_BITS;

	sampler->until = (minus_ln * mean >> MT_FRACTION_BITS) + 1;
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

/* Never 0, which marks a free way. */
mt_inline __u64 mt_sampled_key(__u64 owner, __u64 address)
{
	return mt_hash(mt_hash(0, owner), address) | 1;
}

mt_inline struct mt_sampled_bucket *mt_sampled_bucket(struct mt_sampled_set *set, __u64 key)
{
	return &set->buckets[key >> (64 - MT_SAMPLED_BUCKET_BITS)];
}

/* For arm64, the compiler's own would call a library that the kernel lacks. */
#ifdef __KERNEL__
#include <linux/atomic.h>
#define mt_replace_word(place, old, word) (cmpxchg(place, old, word) == (old))
#else
#define mt_replace_word __sync_bool_compare_and_swap
#endif

mt_inline bool mt_sampled_replace(struct mt_sampled_bucket *bucket, __u64 old, __u64 key)
{
	unsigned int i;

	for (i = 0; i < MT_SAMPLED_WAYS; i++)
		if (__atomic_load_n(&bucket->keys[i], __ATOMIC_RELAXED) == old &&
		    mt_replace_word(&bucket->keys[i], old, key))
			return true;
	return false;
}

static inline void mt_sampled_add(struct mt_sampled_set *set, __u64 key)
{
	struct mt_sampled_bucket *bucket = mt_sampled_bucket(set, key);

	if (!mt_sampled_replace(bucket, 0, key))
		__atomic_store_n(&bucket->overflowed, 1, __ATOMIC_RELAXED);
}

/* Returns whether it was there for certain. */
mt_inline bool mt_sampled_remove(struct mt_sampled_set *set, __u64 key)
{
	return mt_sampled_replace(mt_sampled_bucket(set, key), key, 0);
}

mt_inline bool mt_sampled_overflowed(struct mt_sampled_set *set, __u64 key)
{
	return __atomic_load_n(&mt_sampled_bucket(set, key)->overflowed, __ATOMIC_RELAXED);
}

#endif
