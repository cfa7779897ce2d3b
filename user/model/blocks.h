/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live blocks of one heap, by address, in at most 55 bytes each once there are millions. */
#ifndef MODEL_BLOCKS_H
#define MODEL_BLOCKS_H

#include "base/map.h"

/* Times are kept in these units, and wrap after 208 days. */
#define BLOCK_TICK 64
#define BLOCK_FIELD_MAX ((1ULL << 48) - 1)

/* A table up to this size stays in the CPU's caches. */
#define CACHED_SLOTS 8192

struct block {
	u64 address; /* 0 in an empty slot */
	u64 size : 48;
	u64 born : 48;
	u32 site;
} __attribute__((packed, aligned(8)));

/* Zeroed is empty. */
struct blocks {
	struct block *slots;
	size_t count, capacity;
	size_t limit; /* the count at which it grows */
};

/* Slots are in the order of their hashes at any capacity, so growing is one sweep. */
static inline size_t blocks_home(const struct blocks *blocks, u64 address)
{
	return (unsigned __int128)mt_hash(0, address) * blocks->capacity >> 64;
}

/* A run of slots usually crosses into the next cache line. */
mt_inline void blocks_prefetch(const struct blocks *blocks, u64 address)
{
	const char *home = (const char *)&blocks->slots[blocks_home(blocks, address)];

	__builtin_prefetch(home);
	__builtin_prefetch(home + 64);
}

static inline struct block *blocks_slot(const struct blocks *blocks, u64 address)
{
	struct block *slot = &blocks->slots[blocks_home(blocks, address)];

	while (slot->address && slot->address != address)
		if (++slot == blocks->slots + blocks->capacity)
			slot = blocks->slots;
	return slot;
}

static inline struct block *blocks_find(const struct blocks *blocks, u64 address)
{
	struct block *slot = blocks->count ? blocks_slot(blocks, address) : NULL;

	return slot && slot->address ? slot : NULL;
}

void blocks_grow(struct blocks *blocks);

/* The block at @address, which is not 0. Unless it was @found, the caller fills in the rest. */
static inline struct block *blocks_add(struct blocks *blocks, u64 address, bool *found)
{
	struct block *slot;

	if (unlikely(blocks->count >= blocks->limit))
		blocks_grow(blocks);
	slot = blocks_slot(blocks, address);
	*found = slot->address;
	blocks->count += !*found;
	slot->address = address;
	return slot;
}

void blocks_remove(struct blocks *blocks, struct block *block);
/* Add one to @counts for each block, under its size. */
void count_sizes(struct map *counts, const struct blocks *blocks);
void blocks_free(struct blocks *blocks);

#define blocks_for_each(block, blocks)                                       \
	for (const struct block *block = (blocks)->slots;                    \
	     block && block < (blocks)->slots + (blocks)->capacity; block++) \
		if (block->address)

#endif
