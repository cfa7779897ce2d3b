// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/diff.h"
#include "report/column_text.h"

/* The label's first line follows the figures, and its others are indented to match. */
static void print_difference(FILE *out, const struct difference *difference, unsigned int column)
{
	struct short_text change = change_text(column, difference->old, difference->new);
	int width = fprintf(out, "  %11s  to %10s", change.text,
			    column_text(column, difference->new).text);
	const char *line = difference->label;
	int indent = 0;

	while (*line) {
		int length = (int)strcspn(line, "\n");

		fprintf(out, "%*s%.*s\n", indent, "", length, line);
		line += length + 1;
		indent = width;
	}
}

static size_t count_grown(const difference_list *list)
{
	size_t count = 0;

	while (count < list->count && list->at[count].new > list->at[count].old)
		count++;
	return count;
}

void print_grown_sites(FILE *out, const difference_list *list, unsigned int column, size_t top)
{
	size_t shown = limited(count_grown(list), top);
	size_t i;

	for (i = 0; i < shown; i++)
		print_difference(out, &list->at[i], column);
}

static void print_sites(FILE *out, const difference_list *list, unsigned int column, size_t top)
{
	size_t grown = count_grown(list);
	size_t shrunk = list->count - grown;
	size_t i;

	if (grown)
		fprintf(out, "\nGrew, in %s\n", column_name(column));
	print_grown_sites(out, list, column, top);
	if (shrunk)
		fprintf(out, "\nShrank, in %s\n", column_name(column));
	for (i = 0; i < limited(shrunk, top); i++)
		print_difference(out, &list->at[list->count - 1 - i], column);
	if (!list->count)
		fprintf(out, "\nNo site changed in %s; --sample-type chooses another measure.\n",
			column_name(column));
}

static void print_total(FILE *out, const char *title, unsigned int column, u64 old, u64 new)
{
	if (old || new)
		fprintf(out, "%-16s %12s %12s %12s\n", title, column_text(column, old).text,
			column_text(column, new).text, change_text(column, old, new).text);
}

static void print_totals(FILE *out, const struct comparable *old, const struct comparable *new)
{
	static const struct {
		const char *title;
		unsigned int column;
	} totals[] = {
		{ "Peak heap", PEAK_SPACE },	  { "Live at the end", LIVE_SPACE },
		{ "Allocations", ALLOC_OBJECTS }, { "Allocated", ALLOC_SPACE },
		{ "Mapped", MAPPED_SPACE },	  { "In the kernel", KERNEL_SPACE },
	};
	size_t i;

	fprintf(out, "%-16s %12s %12s %12s\n", "", "Old", "New", "Change");
	for (i = 0; i < ARRAY_SIZE(totals); i++) {
		unsigned int column = totals[i].column;

		print_total(out, totals[i].title, column, old->totals[column], new->totals[column]);
	}
	if (old->has_lost && new->has_lost)
		print_total(out, "Lost", LOST_SPACE, old->totals[LOST_SPACE],
			    new->totals[LOST_SPACE]);
	/* RSS has no column of its own, so it borrows one that is in bytes. */
	print_total(out, "Peak RSS", PEAK_SPACE, old->peak_rss, new->peak_rss);
}

static const char *incomplete_subject(const struct comparable *old, const struct comparable *new)
{
	if (old->complete)
		return "The new trace is";
	if (new->complete)
		return "The old trace is";
	return "Both traces are";
}

void print_diff(FILE *out, const struct comparable *old, const struct comparable *new,
		unsigned int column, size_t top)
{
	difference_list list = list_differences(old, new, column);

	if (!old->complete || !new->complete)
		fprintf(out, "%s INCOMPLETE, so these numbers may be wrong.\n\n",
			incomplete_subject(old, new));
	print_totals(out, old, new);
	print_sites(out, &list, column, top);
	vec_free(&list);
}

static void print_difference_json(FILE *out, const struct difference *difference)
{
	const char *unindented = difference->label + strspn(difference->label, " ");

	fprintf(out, "{\"old\": %llu, \"new\": %llu, \"stack\": ", difference->old,
		difference->new);
	print_json_string(out, text_of(unindented));
	fputc('}', out);
}

/* One site to a line, which is a layout that json-c does not offer. */
void print_diff_json(FILE *out, const struct comparable *old, const struct comparable *new,
		     unsigned int column)
{
	difference_list list = list_differences(old, new, column);
	bool complete = old->complete && new->complete;
	size_t i;

	fprintf(out, "{\"complete\": %s, \"sample_type\": \"%s\", ", complete ? "true" : "false",
		column_name(column));
	fprintf(out, "\"old\": %llu, \"new\": %llu, \"sites\": [", old->totals[column],
		new->totals[column]);
	for (i = 0; i < list.count; i++) {
		fputs(i ? ",\n" : "\n", out);
		print_difference_json(out, &list.at[i]);
	}
	fputs("]}\n", out);
	vec_free(&list);
}
