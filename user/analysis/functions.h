/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The summary's rows, added up by the function that names each. */
#ifndef ANALYSIS_FUNCTIONS_H
#define ANALYSIS_FUNCTIONS_H

#include "analysis/summary.h"

struct function_total {
	struct frame frame; /* with no line */
	u64 values[NR_COLUMNS];
};

typedef VEC(struct function_total) function_list;

/* Largest first: by their heap at the peak, or else by what they have mapped. Pools are left out. */
function_list total_by_function(const struct summary *summary);

#endif
