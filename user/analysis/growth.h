/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the history says: which stacks keep growing, and who grew before an OOM kill. */
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "analysis/history.h"

struct growth {
	const struct process *process;
	u32 stack, pool;
	enum series series;
	s64 bytes; /* gained over the stretch that was looked at */
	double per_hour;
};

typedef VEC(struct growth) growth_list;

/* Fastest first. */
growth_list find_growing_sites(const struct history *history);

#define MAX_SUSPECTS 3
#define MAX_SUSPECT_STACKS 2

struct suspect {
	const struct process *process;
	s64 grew, rss;
	growth_list stacks;
};

struct inquest {
	u64 since; /* 0 if the history does not reach back before the kill */
	VEC(struct suspect) suspects; /* by growth */
	s64 shared_grew, slab_grew; /* outside processes; 0 unless it is a large share */
};

struct inquest hold_inquest(const struct history *history, const struct oom_kill *kill);
void inquest_free(struct inquest *inquest);

#endif
