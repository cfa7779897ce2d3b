// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/address_set.h"
#include "unit.h"

#define COUNT 300

/* Close together, at the ends of chunks, and far apart. */
static u64 random_address(void)
{
	u64 chunk = random_below(3) ? random_below(4) : random_below(1ULL << 29);

	return (chunk + 1) * SET_CHUNK_BYTES + random_below(2000) - 1000;
}

TEST(a_rank_is_the_number_of_members_up_to_an_address)
{
	struct address_set set = {};
	word_vector words = {};

	for (int i = 0; i < COUNT; i++) {
		u64 address = random_address();
		bool is_new = true;

		vec_for_each(word, &words)
			is_new &= *word != address / sizeof(u64);
		expect_equal(address_set_add(&set, address), is_new);
		if (is_new)
			vec_push(&words, address / sizeof(u64));
	}
	expect_equal(address_set_count(&set), words.count);
	expect_equal(address_set_rank(&set, 0), 0);
	for (int i = 0; i < 10 * COUNT; i++) {
		u64 address = random_address(), wanted = 0;

		vec_for_each(word, &words)
			wanted += *word <= address / sizeof(u64);
		expect_equal(address_set_rank(&set, address), wanted);
	}
	address_set_free(&set);
	vec_free(&words);
}
