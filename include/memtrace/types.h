/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* What the shared headers need, in the kernel or out of it. */
#ifndef MEMTRACE_TYPES_H
#define MEMTRACE_TYPES_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/string.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#endif

/* For code that takes callbacks or table entries which are constant at each call. */
#define mt_inline static inline __attribute__((__always_inline__))
/* For a rare path, whose registers the common one would otherwise have to save. */
#define mt_out_of_line static __attribute__((__noinline__, __unused__))

#define mt_likely(x) __builtin_expect(!!(x), 1)
#define mt_unlikely(x) __builtin_expect(!!(x), 0)

/* 2^64 over the golden ratio: multiples of it spread evenly. */
#define MT_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* An index for a table of 2^@bits entries. */
mt_inline __u64 mt_hash_to_bits(__u64 word, unsigned int bits)
{
	return word * MT_GOLDEN_RATIO >> (64 - bits);
}

/* Fold one word into a hash. Every bit of the result depends on every bit of both. */
mt_inline __u64 mt_hash(__u64 hash, __u64 word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * MT_GOLDEN_RATIO;

	return (__u64)product + (__u64)(product >> 64);
}

#endif
