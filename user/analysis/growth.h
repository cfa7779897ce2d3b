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

/* The model's sites, with those that differ only in their thread taken as one. */
struct merged_sites {
	growth_list list; /* with no growth filled in */
	u32 *index_of; /* in @list, by site; for history_tracks() */
};

struct merged_sites merge_threads(const struct model *model);
void merged_sites_free(struct merged_sites *sites);

#endif
