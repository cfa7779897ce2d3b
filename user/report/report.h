/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report, as text, JSON or a page. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "analysis/growth.h"
#include "analysis/summary.h"

struct report {
	const struct model *model;
	const struct history *history;
	struct summary summary;
	growth_list growing; /* none of them suppressed */
	size_t top; /* how many of each list; 0 for all */
	FILE *out;
	bool colour;
};

void report_init(struct report *report, const struct history *history,
		 const struct suppressions *suppressions);
void report_free(struct report *report);

void report_text(const struct report *report);
void report_by_type(const struct report *report);
void report_print_json(const struct report *report);
void report_page(const struct report *report);

/* "exited 0", "killed by SIGSEGV" and so on, to free. */
char *process_fate(const struct process *process);

/* Between the files of the text report, and for the other views that print stacks. */
void print_heading(const struct report *report, const char *format, ...) printf_like(2);
void print_frames(FILE *out, const frame_list *frames, const char *lead, size_t limit);
void print_stack(const struct report *report, u32 stack, const char *lead);
struct short_text moment_text(const struct model *model, u64 time);
void report_opening(const struct report *report);
void report_kills(const struct report *report);
void report_resident(const struct report *report);
void report_groups(const struct report *report);
void report_processes(const struct report *report);

#endif
