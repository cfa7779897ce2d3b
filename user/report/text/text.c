// SPDX-License-Identifier: GPL-2.0-or-later
/* The order of the text report's sections. */
#include "report/text/sections.h"

#define BRIEF_LINES 60
#define FOOTER_LINES 2

typedef void section(const struct report *report);

/* Print it unless it is longer than @room lines. Returns the room that is left. */
static size_t print_within(const struct report *report, section *print, size_t room)
{
	struct report draft = *report;
	autofree char *text = NULL;
	size_t size, i, lines = 0;

	draft.out = must(open_memstream(&text, &size));
	print(&draft);
	fclose(draft.out);
	for (i = 0; i < size; i++)
		if (text[i] == '\n')
			lines++;
	if (lines > room)
		return room;
	fputs(text, report->out);
	return room - lines;
}

static void print_overview(const struct report *report)
{
	print_oom_kills(report);
	print_failures(report);
	print_fatal_signals(report);
	print_top_books(report);
	print_books(report);
	print_totals(report);
	print_holders(report);
}

void report_opening(const struct report *report)
{
	print_header(report);
	print_overview(report);
}

static void print_answer(const struct report *report)
{
	print_header(report);
	print_warnings(report);
	print_opening_books(report);
	print_finding_list(report);
	print_notes(report);
}

static void print_brief(const struct report *report)
{
	static section *const sections[] = {
		print_answer,	     print_oom_kills,	   print_failures, print_top_books,
		print_inner_books,   print_books,	   print_totals,   print_holders,
		print_worker_groups, print_finding_stacks,
	};
	size_t i, room = report->is_length_chosen ? SIZE_MAX : BRIEF_LINES - FOOTER_LINES;

	for (i = 0; i < ARRAY_SIZE(sections); i++)
		room = print_within(report, sections[i], room);
	fputs("\nFor more, add --all, --by function, --depth N or --html FILE.\n", report->out);
}

static void print_all(const struct report *report)
{
	print_answer(report);
	print_overview(report);
	print_worker_groups(report);
	print_finding_stacks(report);
	print_growing(report);
	print_misuses(report, DOUBLE_FREE);
	print_cgroups(report);
	print_inner_books(report);
	print_sites(report);
	print_histograms(report);
	print_processes(report);
}

void report_text(const struct report *report)
{
	if (report->shows_all)
		print_all(report);
	else
		print_brief(report);
}

void report_by_function(const struct report *report)
{
	print_answer(report);
	print_functions(report);
}

void report_by_type(const struct report *report)
{
	print_header(report);
	print_warnings(report);
	print_notes(report);
	print_types(report);
	print_counters(report);
	print_block_sizes(report);
	print_misuses(report, UNKNOWN_NAME);
}
