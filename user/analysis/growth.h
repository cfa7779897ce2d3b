/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which stacks keep growing. */
#ifndef ANALYSIS_GROWTH_H
#define ANALYSIS_GROWTH_H

#include "analysis/history.h"

/* Of one stack and pool in one process, over all its threads. */
struct growth {
	const struct process *process;
	u32 site; /* its index */
	u32 stack, pool;
	enum series series;
	s64 bytes; /* gained over the period that was looked at */
	double per_hour;
	/* The most that it held, if it rose to that from next to nothing. Otherwise 0. */
	u64 reached;
	u64 life; /* of the process, within the recording */
	u64 period; /* over which @bytes were gained */
	bool is_late; /* it shows only near the end of that life */
};

typedef VEC(struct growth) growth_list;

/*
 * Fastest first. With @stand_ins, each site counts as the one whose index it has there, and
 * growth that began late is found too.
 */
growth_list find_growing_sites(const struct history *history, const u32 *stand_ins);
/* The processes whose RSS keeps growing. */
growth_list find_growing_processes(const struct history *history);
/* Whether the history has enough of its life for the two above to find anything. */
bool can_judge_growth(const struct history *history, const struct process *process);

/* Its bytes an hour, bounded so that they fit. */
s64 growth_rate(const struct growth *growth);

/* Over less time, a rate for an hour would say more than is known. */
static inline bool growth_has_rate(const struct growth *growth)
{
	return (growth->is_late ? growth->period : growth->life) >= 60 * SECOND;
}

static inline u64 growth_over_run(const struct growth *growth)
{
	return growth->reached ?: (u64)growth->bytes;
}

/* With no growth filled in. */
struct growth growth_of_site(const struct model *model, u32 index);

#endif
