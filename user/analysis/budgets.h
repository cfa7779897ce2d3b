/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holding a trace to fixed limits, and to the figures of a baseline. */
#ifndef ANALYSIS_BUDGETS_H
#define ANALYSIS_BUDGETS_H

#include "analysis/comparison.h"

enum budget {
	BUDGET_PEAK_HEAP,
	BUDGET_LIVE,
	BUDGET_LOST,
	BUDGET_ALLOCATIONS,
	BUDGET_PEAK_RSS,
	NR_BUDGETS,
};

#define NO_LIMIT UINT64_MAX
#define MILLIONTHS 1000000

struct budgets {
	u64 limits[NR_BUDGETS];
	const struct comparable *baseline; /* or NULL */
	u64 max_growth; /* over the baseline, in millionths of it */
};

struct verdict {
	enum budget budget;
	enum {
		WITHIN_BUDGET,
		OVER_BUDGET,
		NOT_RECORDED,
		HIDDEN_IN_ARENAS,
		NOT_ALL_SCANNED,
		ONLY_SAMPLED,
	} outcome;
	bool from_baseline;
	u64 value, limit;
	unsigned int column; /* which has the same unit, and by which sites are blamed */
	difference_list
		blamed; /* if it is over: how the sites differ from the baseline's, or from 0 */
};

typedef VEC(struct verdict) verdict_list;

verdict_list check_budgets(const struct comparable *trace, const struct budgets *budgets);
void free_verdicts(verdict_list *verdicts);

#endif
