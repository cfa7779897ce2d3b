/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The verdicts on a trace's budgets, a line each. */
#ifndef REPORT_CHECK_H
#define REPORT_CHECK_H

#include "analysis/budgets.h"

struct check_report {
	const struct comparable *trace;
	const struct budgets *budgets;
	size_t top; /* how many sites to blame for each excess; 0 for all */
	FILE *out;
};

void print_check(const struct check_report *report, const verdict_list *verdicts);

#endif
