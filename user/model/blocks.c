// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/blocks.h"

#include <sys/mman.h>

#define RELEASE_SLOTS (64 << 10)
#define SMALL_SLOTS (2 << 20)

static void advise(struct block *slots, size_t count, int advice)
{
	size_t skipped = -(uintptr_t)slots % PAGE_BYTES;

	madvise((char *)slots + skipped, (count * sizeof(*slots) - skipped) & -PAGE_BYTES, advice);
}

void blocks_grow(struct blocks *blocks)
{
	struct blocks old = *blocks;
	bool small = old.capacity < SMALL_SLOTS;
	size_t i;

	/* While the table is small, short runs matter more than its size. */
	blocks->capacity = small ? max(2 * old.capacity, 64) : old.capacity + old.capacity / 2;
	blocks->limit = small ? blocks->capacity / 2 : blocks->capacity * 2 / 3;
	blocks->slots = zalloc(blocks->capacity * sizeof(*blocks->slots));
	if (blocks->capacity > RELEASE_SLOTS)
		advise(blocks->slots, blocks->capacity, MADV_HUGEPAGE);
	for (i = 0; i < old.capacity; i++) {
		if (old.slots[i].address)
			*blocks_slot(blocks, old.slots[i].address) = old.slots[i];
		/* Give back what has been moved, so that both tables are never whole. */
		if ((i + 1) % RELEASE_SLOTS == 0)
			advise(&old.slots[i + 1 - RELEASE_SLOTS], RELEASE_SLOTS, MADV_DONTNEED);
	}
	free(old.slots);
}

static size_t distance(const struct blocks *blocks, size_t from, size_t to)
{
	return to >= from ? to - from : to + blocks->capacity - from;
}

/* Close the hole with any later block of the run that would no longer be found. */
void blocks_remove(struct blocks *blocks, struct block *block)
{
	size_t hole = block - blocks->slots, i = hole;

	for (;;) {
		i = i + 1 == blocks->capacity ? 0 : i + 1;
		if (!blocks->slots[i].address)
			break;
		if (distance(blocks, blocks_home(blocks, blocks->slots[i].address), i) >=
		    distance(blocks, hole, i)) {
			blocks->slots[hole] = blocks->slots[i];
			hole = i;
		}
	}
	blocks->slots[hole].address = 0;
	blocks->count--;
}

void count_sizes(struct map *counts, const struct blocks *blocks)
{
	blocks_for_each(block, blocks)
		map_set(counts, block->size, map_get(counts, block->size) + 1);
}

void blocks_free(struct blocks *blocks)
{
	free(blocks->slots);
	*blocks = (struct blocks){};
}
