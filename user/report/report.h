/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report, as text, JSON or a page. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "analysis/findings/findings.h"
#include "analysis/reach.h"

struct report {
	const struct model *model;
	const struct history *history;
	struct summary summary;
	growth_list growing; /* none of them suppressed */
	finding_list findings;
	holder_list holders;

	/* The caller sets these after report_init(). */
	size_t top; /* how many of each list; 0 for all */
	size_t depth; /* how many frames of each stack; 0 for all */
	bool shows_all; /* every table */
	bool is_length_chosen; /* by the user, through those */
	FILE *out;
	bool colour;
};

/* @nr_findings is 0 for all. */
void report_init(struct report *report, const struct history *history,
		 const struct suppressions *suppressions, size_t nr_findings);
void report_free(struct report *report);

void report_text(const struct report *report);
/* What the page shows as text, below the findings. */
void report_opening(const struct report *report);
void report_by_function(const struct report *report);
void report_by_type(const struct report *report);
void report_print_json(const struct report *report);
void report_page(const struct report *report);

/* "exited 0", "killed by SIGSEGV" and so on, to free. */
char *process_fate(const struct process *process);
/* What every value in a bucket of struct histograms is less than, bounded so that it fits. */
s64 bucket_bound(unsigned int bucket);

#endif
