/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OOM kills without the module. Anyone may read how many there have been in a cgroup and on the
 * machine, but not whom they hit. A process that is killed as the count rises is taken for the victim.
 */
#ifndef RECORDER_OOM_WATCH_H
#define RECORDER_OOM_WATCH_H

#include "model/model.h"
#include "proc/cgroups.h"

struct watched_cgroup {
	char *path; /* empty for the machine */
	struct oom_counts latest;
	struct oom_counts settled; /* too old for a process that ends now, or another's already */
	bool is_gone;
};

/* Zeroed, it is off, and its functions do nothing. */
struct oom_watch {
	VEC(struct watched_cgroup) cgroups; /* the first is the machine */
	char *first_cgroup; /* the command's, until that has been read; or NULL */
	u64 kills_at_start; /* of the machine */
	u64 settling_due;
};

/* A command starts in the reader's own cgroup. */
void oom_watch_start(struct oom_watch *watch, bool has_command);
void oom_watch_free(struct oom_watch *watch);
/* With those above it. Kills count from now on. */
void oom_watch_add(struct oom_watch *watch, const char *cgroup);
/* The model must have caught up with the processes. */
void oom_watch_tick(struct oom_watch *watch);
/*
 * Completes @exit, before that reaches the model. Returns whether it has filled in @kill, whose
 * texts last until the next tick.
 */
bool oom_watch_judge(struct oom_watch *watch, const struct process *process, struct mt_event *exit,
		     struct mt_event *kill);

#endif
