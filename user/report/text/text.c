// SPDX-License-Identifier: GPL-2.0-or-later
/* The order of the text report's sections. */
#include "report/text/sections.h"

void report_opening(const struct report *report)
{
	print_header(report);
	print_oom_kills(report);
	print_failures(report);
	print_fatal_signals(report);
	print_books(report);
	print_totals(report);
}

void report_text(const struct report *report)
{
	report_opening(report);
	print_growing(report);
	print_misuses(report, DOUBLE_FREE);
	/* Without the heap, the processes say more than the sites do. */
	if (!has_heap(report))
		print_processes(report);
	print_cgroups(report);
	print_sites(report);
	print_histograms(report);
	if (has_heap(report))
		print_processes(report);
}

void report_by_type(const struct report *report)
{
	print_header(report);
	print_types(report);
	print_counters(report);
	print_block_sizes(report);
	print_misuses(report, UNKNOWN_NAME);
}
