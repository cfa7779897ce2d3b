// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/blocks.h"
#include "unit.h"

static u64 address_of(size_t index)
{
	return 0x7f0000000000 + 16 * index;
}

static void add(struct blocks *blocks, size_t index, u64 size, bool is_live)
{
	bool found;
	struct block *block = blocks_add(blocks, address_of(index), &found);

	expect_equal(found, is_live);
	block->size = size;
	block->born = BLOCK_FIELD_MAX - size;
	block->site = index;
}

/* A size of 0 stands for no block. */
static void expect_same(const struct blocks *blocks, const u64 *sizes, size_t count)
{
	size_t i, live = 0, visited = 0;

	for (i = 0; i < count; i++) {
		const struct block *block = blocks_find(blocks, address_of(i));

		expect_equal(block ? (u64)block->size : 0, sizes[i]);
		expect(!block || (block->site == i && block->born == BLOCK_FIELD_MAX - sizes[i]));
		live += block != NULL;
	}
	blocks_for_each(block, blocks)
		visited++;
	expect_equal(blocks->count, live);
	expect_equal(visited, live);
}

/* From a table whose runs often wrap around, to one that gives back its pages as it grows. */
static const size_t address_counts[] = { 150, 5000, 300000 };

TEST_EACH(blocks_agree_with_an_array, ARRAY_SIZE(address_counts))
{
	size_t count = address_counts[run];
	autofree u64 *sizes = zalloc(count * sizeof(*sizes));
	struct blocks blocks = {};

	seed_random(run);
	for (size_t step = 0; step <= 300000; step++) {
		size_t i = random_below(count);
		u64 size = random_below(3) ? 1 + random_below(BLOCK_FIELD_MAX) : 0;

		if (size)
			add(&blocks, i, size, sizes[i]);
		else if (sizes[i])
			blocks_remove(&blocks, blocks_find(&blocks, address_of(i)));
		sizes[i] = size;
		if (step % count == 0)
			expect_same(&blocks, sizes, count);
	}
	blocks_free(&blocks);
}

TEST(a_large_table_takes_at_most_64_bytes_a_block)
{
	struct blocks blocks = {};

	for (size_t i = 0; i < 3000000; i++) {
		add(&blocks, i, 1, false);
		expect(i < 2000000 || blocks.capacity * sizeof(struct block) <= 64 * blocks.count);
	}
	blocks_free(&blocks);
}
