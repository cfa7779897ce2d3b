// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/ranges.h"
#include "unit.h"

#define SPACE 200

/* The naive model: who owns each address, or 0. */
struct owners {
	u64 of[SPACE];
	u64 walked_to;
};

static void erase_piece(void *context, const struct range *piece)
{
	struct owners *owners = context;

	expect(piece->start < piece->end);
	expect_equal(piece->bias, ~piece->owner);
	for (u64 at = piece->start; at < piece->end; at++) {
		expect_equal(owners->of[at], piece->owner);
		owners->of[at] = 0;
	}
}

static void erase_in_order(void *context, const struct range *range)
{
	struct owners *owners = context;

	expect(range->start >= owners->walked_to);
	owners->walked_to = range->end;
	erase_piece(owners, range);
}

static void expect_same(const struct ranges *ranges, struct owners owners)
{
	for (u64 at = 0; at < SPACE; at++) {
		const struct range *range = ranges_find(ranges, at, at + 1);

		expect_equal(range ? range->owner : 0, owners.of[at]);
	}
	ranges_walk(ranges, erase_in_order, &owners);
	for (u64 at = 0; at < SPACE; at++)
		expect_equal(owners.of[at], 0);
}

static void change_at_random(struct ranges *ranges, struct owners *owners, u64 owner, u64 longest)
{
	u64 start = random_below(SPACE), end = min(start + random_below(longest), SPACE);

	if (owner)
		ranges_set(ranges, (struct range){ start, end, owner, ~owner }, erase_piece,
			   owners);
	else
		ranges_remove(ranges, start, end, erase_piece, owners);
	for (u64 at = start; at < end; at++) {
		expect_equal(owners->of[at], 0);
		owners->of[at] = owner;
	}
}

TEST_EACH(ranges_agree_with_an_array, 3)
{
	struct ranges ranges = {}, copy = {};
	struct owners owners = {};

	seed_random(run);
	for (u64 step = 1; step < 1000; step++) {
		change_at_random(&ranges, &owners, random_below(3) ? step : 0, 5 << 2 * run);
		expect_same(&ranges, owners);
	}
	ranges_copy(&copy, &ranges);
	ranges_free(&ranges);
	expect_same(&copy, owners);
	ranges_free(&copy);
}

TEST(empty_and_reversed_ranges_touch_nothing)
{
	struct ranges ranges = {};

	ranges_set(&ranges, (struct range){ 10, UINT64_MAX, 1 }, NULL, NULL);
	ranges_set(&ranges, (struct range){ 20, 20, 2 }, NULL, NULL);
	ranges_remove(&ranges, 30, 15, NULL, NULL);
	expect(!ranges_find(&ranges, 20, 20));
	expect(!ranges_find(&ranges, 0, 10));
	expect_equal(ranges_find(&ranges, 0, 11)->end, UINT64_MAX);
	ranges_free(&ranges);
}
