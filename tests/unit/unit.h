/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Defining unit tests. Each runs in a process of its own, and fails if it leaks.
 * CK_RUN_CASE=heap build/unit/unit runs only those of heap.c.
 */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include "base/text.h"

#include <check.h>

void add_test(const TTest *test, int runs);

/* The body is run @runs times, with `run` counting from 0: a row of a table, or a seed. */
#define TEST_EACH(name, runs)                                                  \
	static void name(int run);                                             \
	static __attribute__((constructor)) void add_##name(void)              \
	{                                                                      \
		static const TTest test = { #name, name, __FILE__, __LINE__ }; \
		add_test(&test, runs);                                         \
	}                                                                      \
	static void name(__attribute__((unused)) int run)

#define TEST(name) TEST_EACH(name, 1)

/* Check's own assertions make a system call even when they hold, which is too slow for loops. */
#define expect_that(condition, ...) ((condition) ? (void)0 : ck_abort_msg(__VA_ARGS__))
#define expect(condition) expect_that(condition, "%s is false", #condition)
#define expect_equal(got, wanted)                                                          \
	do {                                                                               \
		u64 got_ = (got), wanted_ = (wanted);                                      \
		expect_that(got_ == wanted_, "%s is %llu, not %llu", #got, got_, wanted_); \
	} while (0)
#define expect_string(got, wanted)                                                                \
	do {                                                                                      \
		const char *got_ = (got), *wanted_ = (wanted);                                    \
		expect_that(!strcmp(got_, wanted_), "got [%.900s], not [%.900s]", got_, wanted_); \
	} while (0)
#define expect_within(text, part)                                                           \
	do {                                                                                \
		const char *text_ = (text), *part_ = (part);                                \
		expect_that(strstr(text_, part_), "no [%.900s] in [%.900s]", part_, text_); \
	} while (0)

/* Of arm64's three. A test may set page_shift, as it has a process of its own. */
#define NR_PAGE_SIZES 3
static const unsigned int page_shifts[NR_PAGE_SIZES] = { 12, 14, 16 };

/* What has gone to standard error since the last call. Valid until more does. */
const char *said(void);

/* The same sequence each time, for a given seed. */
u64 random_word(void);
u64 random_below(u64 limit);
void seed_random(u64 seed);

#endif
