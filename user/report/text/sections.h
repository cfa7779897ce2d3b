/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of the text report. A section that has nothing to say prints nothing. */
#ifndef REPORT_TEXT_SECTIONS_H
#define REPORT_TEXT_SECTIONS_H

#include "report/report.h"

static inline bool has_heap(const struct report *report)
{
	return recording_has_heap(&report->model->recording);
}

/* style.c */
void print_heading(const struct report *report, const char *format, ...) printf_like(2);
void print_status(const struct report *report, const char *text, bool is_alarming);
void print_stack(const struct report *report, u32 stack, const char *lead);
/* The time of day if the trace knows it, or else the time since its start. */
struct short_text moment_text(const struct model *model, u64 time);

/* answer.c */
void print_header(const struct report *report);
void print_warnings(const struct report *report);
void print_notes(const struct report *report);
void print_finding_list(const struct report *report);
void print_finding_stacks(const struct report *report);

/* functions.c */
void print_functions(const struct report *report);

/* holders.c */
void print_holders(const struct report *report);

/* totals.c */
void print_totals(const struct report *report);
const char *live_title(const struct summary *summary);

/* deaths.c */
void print_oom_kills(const struct report *report);
void print_failures(const struct report *report);
void print_fatal_signals(const struct report *report);

/* books.c */
void print_books(const struct report *report);

/* machine.c. The first is one line. */
void print_opening_books(const struct report *report);
void print_top_books(const struct report *report);
void print_inner_books(const struct report *report);

/* processes.c */
void print_worker_groups(const struct report *report);
void print_processes(const struct report *report);

/* cgroups.c */
void print_cgroups(const struct report *report);

/* sites.c */
void print_growing(const struct report *report);
/* The kinds from @first on. */
void print_misuses(const struct report *report, enum misuse first);
void print_direct_mappings(const struct report *report, size_t limit);
void print_sites(const struct report *report);

/* histograms.c */
void print_histograms(const struct report *report);

/* types.c */
void print_types(const struct report *report);
void print_counters(const struct report *report);
void print_block_sizes(const struct report *report);

#endif
