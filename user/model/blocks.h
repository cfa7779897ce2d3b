/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The live blocks of one heap, by address: a hash table with linear probing. Once there are
 * millions, it takes at most 55 bytes for each.
 */
#ifndef MODEL_BLOCKS_H
#define MODEL_BLOCKS_H

#include "base/map.h"

/* The nanoseconds in one unit of block.born, which then wraps after 208 days. */
#define BLOCK_TICK 64
#define BLOCK_FIELD_BITS 48
#define BLOCK_FIELD_MAX ((1ULL << BLOCK_FIELD_BITS) - 1)

/* A table up to this size stays in the CPU's caches. */
#define CACHED_SLOTS 8192
#define BLOCKS_CACHE_LINE 64

struct block {
	u64 address; /* 0 in an empty slot */
	u64 size : BLOCK_FIELD_BITS;
	u64 born : BLOCK_FIELD_BITS;
	u32 site;
} __attribute__((packed, aligned(8)));

/* Zeroed is empty. */
struct blocks {
	struct block *slots;
	size_t count, capacity;
	size_t limit; /* the count at which it grows */
	size_t least; /* the count below which it shrinks */
	u64 twist; /* even; see blocks_expect_replay() */
	bool has_shrunk;
};

/* In nanoseconds, to the nearest BLOCK_TICK. */
static inline u64 block_age(const struct block *block, u64 now)
{
	u64 ticks = (now / BLOCK_TICK - block->born) & BLOCK_FIELD_MAX;

	return ticks * BLOCK_TICK;
}

/*
 * The slot at which the search for @address starts. Scaling the hash keeps the slots in the order
 * of their hashes at any capacity, so growing reads and writes both tables from start to end.
 */
static inline size_t blocks_home(const struct blocks *blocks, u64 address)
{
	u64 hash = address * (MT_GOLDEN_RATIO + blocks->twist);

	return (unsigned __int128)hash * blocks->capacity >> 64;
}

/* A search usually runs on into the next cache line, so that is fetched too. */
mt_inline void blocks_prefetch(const struct blocks *blocks, u64 address)
{
	const char *home = (const char *)&blocks->slots[blocks_home(blocks, address)];

	__builtin_prefetch(home);
	__builtin_prefetch(home + BLOCKS_CACHE_LINE);
}

/* The slot that holds @address, or else the empty one where it belongs. */
static inline struct block *blocks_slot(const struct blocks *blocks, u64 address)
{
	struct block *slot = &blocks->slots[blocks_home(blocks, address)];

	while (slot->address && slot->address != address) {
		slot++;
		if (slot == blocks->slots + blocks->capacity)
			slot = blocks->slots;
	}
	return slot;
}

static inline struct block *blocks_find(const struct blocks *blocks, u64 address)
{
	struct block *slot;

	if (!blocks->count)
		return NULL;
	slot = blocks_slot(blocks, address);
	return slot->address ? slot : NULL;
}

/* In slots. */
size_t blocks_next_growth(const struct blocks *blocks);
/* Without the memory for that, the table fills further and memory_ran_out() says so. */
void blocks_grow(struct blocks *blocks);
/*
 * A checkpoint has its blocks in the order of their hashes. In that order they would crowd into
 * one end of a growing table, so a table that is still empty takes another hash.
 */
void blocks_expect_replay(struct blocks *blocks);

/* The block at @address, which is not 0. Unless it was @found, the caller fills in the rest. */
static inline struct block *blocks_add(struct blocks *blocks, u64 address, bool *found)
{
	struct block *slot;

	if (unlikely(blocks->count >= blocks->limit))
		blocks_grow(blocks);
	slot = blocks_slot(blocks, address);
	*found = slot->address != 0;
	if (likely(!*found)) {
		slot->address = address;
		blocks->count++;
	}
	return slot;
}

/* For blocks_remove(). Fill the place of @block from the slots after it, and return the one to empty. */
struct block *blocks_close_gap(struct blocks *blocks, struct block *block);
void blocks_shrink(struct blocks *blocks);

/* This may move the others. */
static inline void blocks_remove(struct blocks *blocks, struct block *block)
{
	if (block + 1 == blocks->slots + blocks->capacity || block[1].address)
		block = blocks_close_gap(blocks, block);
	block->address = 0;
	blocks->count--;
	if (unlikely(blocks->count < blocks->least))
		blocks_shrink(blocks);
}

/* Add one to @counts for each block, under its size. */
void blocks_count_sizes(const struct blocks *blocks, struct map *counts);
void blocks_free(struct blocks *blocks);

#define blocks_for_each(block, blocks)                                       \
	for (__typeof__(*(blocks)->slots) *block = (blocks)->slots;          \
	     block && block < (blocks)->slots + (blocks)->capacity; block++) \
		if (block->address)

#endif
