/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What grew in the minutes before an OOM kill. */
#ifndef ANALYSIS_OOM_H
#define ANALYSIS_OOM_H

#include "analysis/culprits.h"
#include "analysis/growth.h"

struct grown_process {
	const struct process *process;
	s64 grew, rss; /* both with what is in swap */
	growth_list stacks; /* the few that grew most */
};

struct oom_cause {
	u64 since; /* 0 if the history does not reach back before the kill */
	VEC(struct grown_process) processes; /* the few that grew most, in that order */
	u64 victim_swap;
	s64 shared_grew, slab_grew; /* outside processes; 0 unless it is a large share */
	struct culprit culprit; /* the heaviest beside @processes, if the trace has censuses */
	bool is_culprits_fault; /* more than the first process's */
};

/* @stand_ins is as for find_growing_sites(). */
struct oom_cause find_oom_cause(const struct history *history, const struct oom_kill *kill,
				const u32 *stand_ins);
void oom_cause_free(struct oom_cause *cause);

/* Whether the reader that recorded @kill held enough of its limit to matter. */
bool reader_took_much(const struct oom_kill *kill);
bool has_oom_kill(const struct model *model, const struct process *process);

/* The snapshot of an OOM kill is taken before the victim's exit, and so has it as running. */
static inline bool lives_on(const struct model *model, const struct process *process)
{
	return process && process->state == PROCESS_RUNNING && !has_oom_kill(model, process);
}

/* Whether a signal killed it, other than the OOM killer's and those that ask a program to stop. */
bool died_of_signal(const struct model *model, const struct process *process);

#endif
