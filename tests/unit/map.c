// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/map.h"
#include "unit.h"

#define NR_KEYS 300
#define KEY_STEP (1ULL << 40)

static void expect_same(const struct map *map, const u64 *values)
{
	size_t i, count = 0, visited = 0;

	for (i = 0; i < NR_KEYS; i++) {
		expect_equal(map_get(map, i * KEY_STEP), values[i]);
		count += values[i] != 0;
	}
	map_for_each(entry, map) {
		expect_equal(entry->value, values[entry->key / KEY_STEP]);
		visited++;
	}
	expect_equal(map->count, count);
	expect_equal(visited, count);
}

TEST_EACH(map_agrees_with_an_array, 3)
{
	u64 values[NR_KEYS] = {};
	struct map map = {};

	seed_random(run);
	for (int step = 0; step < 3000; step++) {
		size_t i = random_below(NR_KEYS >> 2 * run);

		expect_same(&map, values);
		values[i] = random_below(3) ? random_word() | 1 : 0;
		if (values[i])
			map_set(&map, i * KEY_STEP, values[i]);
		else
			map_remove(&map, i * KEY_STEP);
	}
	map_free(&map);
}

TEST(intern_numbers_in_order_of_first_sight)
{
	struct intern table = {};
	bool added;

	for (u32 step = 0; step < 4000; step++) {
		u32 id = step % 2000 + 1;
		autofree char *name = format("%*u", id % 20, id);

		expect_equal(intern(&table, name, strlen(name), &added), id);
		expect_equal(added, step < 2000);
		expect_equal(interned(&table, id).size, strlen(name));
		expect_equal((uintptr_t)interned(&table, id).data % sizeof(u64), 0);
		expect_string(interned(&table, id).data, name);
	}
	intern_free(&table);
}

TEST(intern_tells_runs_of_zeros_apart)
{
	static const u8 zeros[32];
	struct intern table = {};

	for (size_t size = 0; size <= sizeof(zeros); size++)
		expect_equal(intern(&table, zeros, size, NULL), size + 1);
	expect_equal(intern(&table, NULL, 0, NULL), 1);
	intern_free(&table);
}

/* The second word of each key cancels what the first did to the hash. */
TEST(intern_tells_colliding_keys_apart)
{
	struct intern table = {};

	for (u64 step = 0; step < 6; step++) {
		u64 key[] = { step % 3, mt_hash(2 * sizeof(u64), step % 3) };

		expect_equal(intern(&table, key, sizeof(key), NULL), step % 3 + 1);
	}
	expect_equal(table.newest.count, 1);
	intern_free(&table);
}
