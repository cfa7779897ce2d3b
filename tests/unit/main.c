// SPDX-License-Identifier: GPL-2.0-or-later
/* The runner, which prints TAP. Each file's tests are one of Check's cases. */
#include "unit.h"

#define TIMEOUT_SECONDS 120

static Suite *suite;

static struct {
	FILE *stream;
	char *text;
	size_t size;
} messages;

static u64 random_state;

/* The descriptor stays as it is, for the sanitizers' reports. */
static void capture_messages(void)
{
	stderr = messages.stream = must(open_memstream(&messages.text, &messages.size));
}

const char *said(void)
{
	putc('\0', messages.stream);
	fflush(messages.stream);
	rewind(messages.stream);
	return messages.text;
}

void seed_random(u64 seed)
{
	random_state = seed;
}

/* SplitMix64, which has nothing in common with the hash under test. */
u64 random_word(void)
{
	u64 word = random_state += 0x9e3779b97f4a7c15ULL;

	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

u64 random_below(u64 limit)
{
	return random_word() % limit;
}

static TCase *add_case(const char *file)
{
	static VEC(char *) names; /* Check does not copy them */
	const char *name = base_name(file);
	TCase *tests;

	vec_push(&names, format("%.*s", (int)strcspn(name, "."), name));
	tests = tcase_create(names.at[names.count - 1]);
	tcase_set_timeout(tests, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tests, capture_messages, NULL);
	suite = suite ?: suite_create("unit");
	suite_add_tcase(suite, tests);
	return tests;
}

void add_test(const TTest *test, int runs)
{
	static const char *file = "";
	static TCase *tests;

	if (strcmp(file, test->file))
		tests = add_case(test->file);
	file = test->file;
	tcase_add_loop_test(tests, test, 0, runs);
}

int main(void)
{
	SRunner *runner = srunner_create(suite);
	bool passed;

	srunner_set_tap(runner, "-");
	srunner_run_all(runner, CK_SILENT);
	passed = srunner_ntests_run(runner) && !srunner_ntests_failed(runner);
	srunner_free(runner);
	return !passed;
}
