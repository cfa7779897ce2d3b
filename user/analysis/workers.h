/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Like processes, such as a server's workers or a job's ranks, and the ones that stand out. */
#ifndef ANALYSIS_WORKERS_H
#define ANALYSIS_WORKERS_H

#include "model/model.h"

typedef VEC(const struct process *) process_list;

/* The processes of one name. Those that went on to exec are a group apart. */
struct workers {
	process_list members; /* largest first */
	u64 count; /* with those that were folded */
};

typedef VEC(struct workers) workers_list;

/* In the order of their largest members. */
workers_list group_workers(const struct model *model);
void free_workers(workers_list *groups);

/* Whether it is much larger than most of its group, or ended in another way. */
bool is_odd_one_out(const struct workers *workers, const struct process *process);

static inline u64 process_peak(const struct process *process)
{
	return process->peak_rss ?: process->peak_heap;
}

#endif
