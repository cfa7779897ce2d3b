/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When to read what no probe gives: RSS, resident pages, and the totals for timeline viewers. */
#ifndef RECORDER_POLLER_H
#define RECORDER_POLLER_H

#include "model/fold.h"
#include "recorder/activity.h"
#include "recorder/census.h"
#include "recorder/oom_watch.h"
#include "recorder/residency.h"

struct polled_process {
	u64 heap, mapped; /* in its last totals record */
	u64 totals_due;
	bool was_asked_for_rank;
	struct scan_history history;
	struct footprint footprint;
	struct activity activity;
};

struct poller {
	struct stream stream;
	struct residency residency;
	struct census_taker census;
	struct oom_watch oom_watch;
	bool scans_pages;
	bool skips_idle; /* processes that have not run since the last look */
	u64 rss_interval;
	bool saw_none_alive; /* at the last look at all processes */
	u64 next_serial; /* the model's, at that look */

	u64 rss_due, scan_due;
	u64 scan_allowed; /* before it is due, if a process has outgrown its books */
	u64 sweep_due; /* the next time that all processes are asked whether they have run */
	u64 nr_rounds;
	bool has_outgrown;
	bool told_of_late_look;
	u64 scan_took; /* the last one of all processes */
	VEC(struct polled_process) processes; /* by index in the model */
	struct map user_names;
};

void poller_free(struct poller *poller);
void poller_note_event(struct poller *poller, const struct process *process);

/* After an event that may have changed @process's heap or mappings. */
static inline void poller_follow(struct poller *poller, const struct process *process)
{
	if (process->index >= poller->processes.count ||
	    *poller->stream.now >= poller->processes.at[process->index].totals_due)
		poller_note_event(poller, process);
}

/* For when the model has all the processes that were there at the start. */
void poller_begin(struct poller *poller);
/* Do what is due. The model must have caught up with the processes. */
void poller_tick(struct poller *poller);
/* Whether the last look found every one of the model's running processes gone. */
bool poller_saw_none_alive(const struct poller *poller);
/* These two read all that there is to know. */
void poller_look_at_held(struct poller *poller, const struct process *process, u64 held_until);
void poller_look_at_all(struct poller *poller);
/* At all processes but not at their pages, before the OOM killer's record reaches the model. */
void poller_look_at_kill(struct poller *poller, const struct mt_event *event);
/* Before the process's exit or exec reaches the model. */
void poller_forget(struct poller *poller, const struct process *process);
/* Without the module, nothing sees the end of a process that does not exit through the C library. */
void poller_check_exit(const struct poller *poller, const struct process *process,
		       const struct mt_event *exit);
/* Folding changes the processes' indexes, which the poller must follow. */
void poller_fold_processes(struct poller *poller, struct kept_processes kept);

#endif
