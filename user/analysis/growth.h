/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which stacks keep growing. */
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "analysis/history.h"

/* Of one stack and pool in one process, over all its threads. */
struct growth {
	const struct process *process;
	u32 stack, pool;
	enum series series;
	s64 bytes; /* gained over the period that was looked at */
	double per_hour;
};

typedef VEC(struct growth) growth_list;

/* Fastest first. */
growth_list find_growing_sites(const struct history *history);

/* With no growth filled in. */
struct growth growth_of_site(const struct model *model, u32 index);

#endif
