// SPDX-License-Identifier: GPL-2.0-or-later
/* What people type and read: times, suppressions and names. */
#include "analysis/suppressions.h"
#include "base/clock.h"
#include "fixtures.h"
#include "report/stack_text.h"
#include "unit.h"

#include <time.h>

#define HOUR (3600 * SECOND)

/* From 22:00 on 28 March 2026 in Berlin, over the night in which the clocks go forward. */
TEST(moments_are_in_local_time)
{
	static const struct {
		const char *text;
		u64 elapsed;
	} moments[] = {
		{ "90s", 90 * SECOND },
		{ "-1h", 9 * HOUR },
		{ "-2d", 0 },
		{ "23:00", HOUR },
		{ "04:00:01", 5 * HOUR + SECOND },
		{ "21:59", 0 },
		{ "10:00", 11 * HOUR },
		{ "2026-03-29 01:00", 3 * HOUR },
		{ "2026-03-29T01:00", 3 * HOUR },
	};
	struct span span = { 500, 500 + 10 * HOUR, 1774731600 * SECOND };
	struct moment moment;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	expect_string(wall_text(span.wall_time).text, "2026-03-28 22:00:00 CET");
	for (size_t i = 0; i < ARRAY_SIZE(moments); i++) {
		expect(parse_moment(moments[i].text, &moment));
		expect_equal(resolve_moment(moment, &span) - span.started, moments[i].elapsed);
	}
	expect(!parse_moment("25:00", &moment) && !parse_moment("03:00x", &moment) &&
	       !parse_moment("-", &moment));
}

/* Returns -1 if the file is refused. */
static int suppresses(const char *file)
{
	struct function function = { "shop::fill(int)", "", "/src/shop.cc", 0 };
	struct frame frame = { &function, &(struct object){ .path = "/lib/libshop.so" }, 1 };
	struct suppressions suppressions = {};
	struct input input;
	int result;

	open_bytes(&input, file, strlen(file));
	result = suppression_file_read(&input, &suppressions.patterns);
	if (!result)
		result = is_suppressed(&suppressions, &(frame_list){ &frame, 1, 1 }, "malloc");
	input_close(&input);
	suppressions_free(&suppressions);
	return result;
}

TEST(patterns_match_as_leak_sanitizers_do)
{
	static const char *const hits[] = { "leak:fill",
					    "leak:^shop::",
					    "leak:shop.cc$",
					    "leak:libshop",
					    "leak:s*::*(int)$",
					    "leak:*",
					    "#\rleak:fill\r",
					    "\xef\xbb\xbfleak:fill # known",
					    "leak:^shop::fill(int)$" };
	/* The last three would match if a star were not the only wildcard. */
	static const char *const misses[] = { "",
					      "leak:^fill",
					      "leak:fill$",
					      "leak:fill*shop",
					      "# leak:fill",
					      "leak:^shop$",
					      "leak:f?ll",
					      "leak:f[i]ll",
					      "leak:f\\ill" };

	for (size_t i = 0; i < ARRAY_SIZE(hits); i++)
		expect_that(suppresses(hits[i]) == 1, "%s does not match", hits[i]);
	for (size_t i = 0; i < ARRAY_SIZE(misses); i++)
		expect_that(suppresses(misses[i]) == 0, "%s matches", misses[i]);
	expect(suppresses("leak:fill # known") == 0);
	expect_within(said(), "line 1: as in LeakSanitizer");
	expect(suppresses("\n\nleak: \n") < 0);
	expect_within(said(), "line 3: its pattern is empty");
	expect(suppresses("{\n Memcheck:Leak\n}") < 0);
	expect_within(said(), "Valgrind");
}

TEST(names_lose_their_brackets)
{
	static const char *const names[][2] = {
		{ "std::vector<int, std::allocator<int> >::push_back(int const&)",
		  "std::vector::push_back" },
		{ "(anonymous namespace)::grow(long)", "(anonymous namespace)::grow" },
		{ "Set::operator<<(int)", "Set::operator<<" },
		{ "Set::operator()(int)", "Set::operator()" },
		{ "JS:a<b", "JS:a<b" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		autofree char *name = short_name(names[i][0]);

		expect_string(name, names[i][1]);
	}
}

/* @names are innermost first. All but main() are glibc's. */
static enum mapping_kind kind_of_stack(const char *const *names)
{
	enum { LIBC = 1, PROGRAM };
	struct catalog catalog;
	enum mapping_kind kind;
	u32 frames[8], count;

	catalog_init(&catalog);
	catalog_define(&catalog,
		       &(struct mt_event){ MT_OBJECT, .text = { TEXT("/lib/libc.so.6") } });
	catalog_define(&catalog, &(struct mt_event){ MT_OBJECT, .text = { TEXT("/bin/server") } });
	for (count = 0; names[count]; count++) {
		struct source_line line = { .function = count + 1 };
		struct mt_event location = { MT_LOCATION, .text = { { &line, sizeof(line) } } };

		location.arg.location.object = strcmp(names[count], "main") ? LIBC : PROGRAM;
		catalog_define(&catalog, &(struct mt_event){ MT_FUNCTION,
							     .text = { text_of(names[count]) } });
		catalog_define(&catalog, &location);
		frames[count] = count + 1;
	}
	catalog_define(
		&catalog,
		&(struct mt_event){ MT_STACK, .text = { { frames, count * sizeof(*frames) } } });
	kind = catalog.stacks.at[1].mapping_kind;
	catalog_free(&catalog);
	return kind;
}

#define KIND_OF(...) kind_of_stack((const char *[]){ __VA_ARGS__, NULL })

TEST(a_malloc_that_leaves_no_frame_still_owns_its_mappings)
{
	expect_equal(KIND_OF("libc.so.6+0x10", "libc.so.6+0x20", "main"), MAPPED_BY_ALLOCATOR);
	expect_equal(KIND_OF("mmap", "libc.so.6+0x20", "main"), MAPPED_BY_ALLOCATOR);
	expect_equal(KIND_OF("libc.so.6+0x10", "setlocale", "main"), MAPPED_DIRECTLY);
	expect_equal(KIND_OF("mmap", "main", "libc.so.6+0x20", "main"), MAPPED_DIRECTLY);
	expect_equal(KIND_OF("libc.so.6+0x10", "libc.so.6+0x20"), MAPPED_DIRECTLY);
}
