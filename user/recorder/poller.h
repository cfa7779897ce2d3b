/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that no probe gives: RSS, resident blocks, and the totals for timeline viewers. */
#ifndef RECORDER_WATCHER_H
#define RECORDER_WATCHER_H

#include "model/model.h"
#include "proc/pages.h"
#include "recorder/accounting.h"

struct watched {
	u64 heap, mapped, totals_due;
	struct page_history history;
};

struct watcher {
	struct model *model; /* fed by @sink */
	struct sink *sink;
	const u64 *now;
	struct page_tools tools;
	struct map users; /* names by uid */
	bool scans, knows_blocks, told_of_growth, told_of_gap;
	u64 rss_interval;
	u64 rss_due, scan_due;
	u64 scan_began, scan_took; /* the last one of all processes */
	VEC(struct watched) watched; /* by process index */
	bool saw_none_alive; /* at the last reading of RSS */
};

void watcher_put_totals(struct watcher *watcher, const struct process *process);

/* After an event that changed @process's heap or mappings. */
static inline void watcher_changed(struct watcher *watcher, const struct process *process)
{
	if (process->index >= watcher->watched.count ||
	    *watcher->now >= watcher->watched.at[process->index].totals_due)
		watcher_put_totals(watcher, process);
}

/* Read all there is to know of a process that is held, or of all if @process is NULL. */
void watcher_look(struct watcher *watcher, struct process *process);
/* Before the process's exit or exec reaches the model. */
void watcher_forget(struct watcher *watcher, const struct process *process);
/* A quick look at everything, as the OOM killer strikes. */
void watcher_witness(struct watcher *watcher);
void watcher_compact_model(struct watcher *watcher);
/* Do what is due. The model must have caught up with the processes. */
void watcher_tick(struct watcher *watcher);

#endif
