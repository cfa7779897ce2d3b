// SPDX-License-Identifier: GPL-2.0-or-later
/* Which anonymous code is a file's. The layouts are those of each linker's program headers. */
#include "unit.h"

#include <memtrace/moved.h>

#define BASE 0x7f0000000000ULL
#define NO_COPY (-1)

enum { ANONYMOUS, LIBRARY, OTHER };

/* clang-format off */
#define AREA(first, last, page, file, executable) \
	{ first, (last) + 1, page, file, executable }
#define DATA(...) AREA(__VA_ARGS__, false)
#define CODE(...) AREA(__VA_ARGS__, true)

static const struct layout {
	const char *name;
	struct mt_area before, copy, after;
	int page; /* of the file, at which the copy starts */
} layouts[] = {
	{ "ld", DATA(0, 1, 0, LIBRARY), CODE(2, 9, 0, ANONYMOUS), DATA(10, 11, 10, LIBRARY), 2 },
	{ "lld", DATA(0, 1, 0, LIBRARY), CODE(2, 9, 0, ANONYMOUS), DATA(10, 11, 8, LIBRARY), 1 },
	{ "gold", DATA(0, 1, 7, OTHER), CODE(2, 9, 0, ANONYMOUS), DATA(10, 11, 7, LIBRARY), 0 },
	{ "the end of the code",
	  CODE(2, 3, 1, LIBRARY), CODE(4, 49, 0, OTHER), DATA(50, 51, 48, LIBRARY), 3 },
	{ "the start of the code",
	  DATA(0, 1, 0, LIBRARY), CODE(2, 7, 0, ANONYMOUS), CODE(8, 9, 7, LIBRARY), 1 },
	{ "a JIT between two libraries",
	  DATA(0, 1, 7, OTHER), CODE(2, 9, 0, ANONYMOUS), CODE(10, 11, 0, LIBRARY), NO_COPY },
	{ "a JIT between two views of one file",
	  DATA(0, 1, 0, LIBRARY), CODE(2, 9, 0, ANONYMOUS), DATA(10, 11, 0, LIBRARY), NO_COPY },
#ifdef __aarch64__
	{ "a JIT between the loader's segments",
	  CODE(0, 38, 0, LIBRARY), CODE(39, 39, 0, ANONYMOUS), DATA(62, 65, 46, LIBRARY), NO_COPY },
#endif
	{ "a JIT alone", {}, CODE(2, 9, 0, ANONYMOUS), {}, NO_COPY },
	{ "a deleted library's own code",
	  DATA(0, 1, 0, LIBRARY), CODE(2, 9, 2, LIBRARY), DATA(10, 11, 10, LIBRARY), NO_COPY },
};
/* clang-format on */

/* The layouts count pages. */
static struct mt_area in_bytes(struct mt_area area, u64 page)
{
	if (!area.end)
		return area;
	area.start = BASE + area.start * page;
	area.end = BASE + area.end * page;
	area.offset *= page;
	return area;
}

TEST_EACH(a_copy_is_known_by_its_neighbours, NR_PAGE_SIZES)
{
	const u64 page = 1 << page_shifts[run];

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		const struct layout *layout = &layouts[i];
		struct mt_area before = in_bytes(layout->before, page);
		struct mt_area copy = in_bytes(layout->copy, page);
		struct mt_area after = in_bytes(layout->after, page);
		u64 offset = 0;
		const struct mt_area *origin =
			mt_find_origin(&before, &copy, &after, page, &offset);

		if (layout->page == NO_COPY)
			expect_that(!origin, "%s: taken for a copy", layout->name);
		else
			expect_that(origin && origin->file == LIBRARY &&
					    offset == layout->page * page,
				    "%s: wrong origin", layout->name);
	}
}
