// SPDX-License-Identifier: GPL-2.0-or-later
/* Where the inline engine maps its trampolines. */
#include "engines/inline/spare_code.h"
#include "unit.h"

#define AREA (64ULL << 10)
#define SITE 0x7ffff7f00000ULL
#define TOP_OF_MAPPINGS 0x7ffff8000000ULL
#define STACK 0x7ffffffd0000ULL
#define OUT_OF_REACH (SITE - (4ULL << 30))

/* The only hole within reach lies between the stack and a mapping of this name. */
static u64 hole_above(const char *name)
{
	struct mt_maps_line lines[] = {
		{ .start = OUT_OF_REACH, .end = SITE + AREA, .path = "" },
		{ .start = SITE + AREA, .end = TOP_OF_MAPPINGS, .path = name },
		{ .start = STACK, .end = STACK + AREA, .path = "[stack]" },
	};
	struct maps maps = { .lines = { .at = lines, .count = ARRAY_SIZE(lines) } };

	return find_hole(&maps, SITE, AREA);
}

TEST(the_gap_below_the_stack_is_taken_unless_the_heap_grows_into_it)
{
	expect_equal(hole_above("/lib/ld.so"), TOP_OF_MAPPINGS);
	expect_equal(hole_above("[heap]"), 0);
}
