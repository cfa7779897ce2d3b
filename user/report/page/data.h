/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The page's data: one JSON object, which script/trace.js reads.
 *
 * It is printed directly, because json-c does not make strings safe within a <script>.
 * Each member after the first prints the comma before it. Times count from the trace's start.
 */
#ifndef REPORT_PAGE_DATA_H
#define REPORT_PAGE_DATA_H

#include "report/report.h"

/* The stacks that the page refers to. Zeroed but for @catalog, it is empty. */
struct page_stacks {
	const struct catalog *catalog;
	struct intern keys;
};

/* stacks.c */
/* The index in the page's list of a stack with a pool, which is added if it is new. */
u32 page_stack_index(struct page_stacks *stacks, u32 stack, u32 pool);
void page_print_stacks(FILE *out, const struct page_stacks *stacks);
void page_stacks_free(struct page_stacks *stacks);

/* opening.c */
void page_print_opening(const struct report *report); /* the first members */
void page_print_findings(const struct report *report, struct page_stacks *stacks);

/* sites.c */
void page_print_sites(const struct report *report, struct page_stacks *stacks);

/* processes.c */
void page_print_processes(const struct report *report);

/* history.c */
void page_print_history(const struct report *report);

/* Before the item at @index of a list. */
static inline void print_comma(FILE *out, size_t index)
{
	if (index > 0)
		fputc(',', out);
}

/* A member that is not its object's first. NULL is printed as the empty string. */
static inline void print_text_member(FILE *out, const char *key, const char *text)
{
	fprintf(out, ",\"%s\":", key);
	print_json_string(out, text_of(text ?: ""));
}

static inline void print_string_list(FILE *out, const char *const *strings, size_t count)
{
	size_t i;

	fputc('[', out);
	for (i = 0; i < count; i++) {
		print_comma(out, i);
		print_json_string(out, text_of(strings[i]));
	}
	fputc(']', out);
}

#endif
