/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The live source of events:
 *
 *	rings - drain thread - stacks - settler - model - the caller's sink
 *						    '- watcher
 *
 * A capture is the last thing that the reader does, so it frees nothing.
 */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/drain.h"
#include "capture/sequencer.h"
#include "capture/stacks.h"
#include "engines/agent/execs.h"
#include "engines/module/device.h"
#include "engines/module/overhead.h"
#include "proc/procfs.h"
#include "recorder/launch.h"
#include "recorder/poller.h"

struct capture_options {
	const char *device;
	/* With none of these, the whole machine. */
	char **command;
	pid_list pids;
	char *cgroup;
	const char *user;
	struct redirection redirection;
	bool heap;
	bool preload; /* the heap comes from the library, and the module is optional */
	bool runs_long; /* so that ended processes must not pile up */
	double max_overhead; /* 0 for no limit */
	u64 duration; /* 0 for no limit */
	u64 ring_bytes, cpu_period, fault_period, sample_bytes, idle_time;
	struct pools pools;
	struct debug_search *search;
	const char *command_line;
};

struct capture {
	struct capture_options *options;
	struct model *model;
	u64 now; /* the time of the latest event */
	u64 events;
	bool is_recording; /* the probes that can be in place by now are */

	struct overhead overhead;

	struct sink settled, *next;
	bool failed; /* the next sink has */
	struct device device; /* its descriptor is -1 if there is no module */
	struct channel channel;
	struct arrivals arrivals;
	struct drain drain;
	struct launch launch;
	struct probe_settings wishes;
	struct stack_resolver stacks;
	struct intern item_names;
	struct settler settler;
	struct watcher watcher;
	u64 started, deadline, time_mask;
	u64 none_alive_at, swept_at, members_due;
	size_t compacted_to;
	bool signalled;
};

/* Do all that can fail for the user's reasons, but write nothing and run nothing yet. */
int capture_prepare(struct capture *capture, struct capture_options *options, struct model *model);
/* @next, which may be NULL, gets every event that the model gets. */
void capture_start(struct capture *capture, struct sink *next);
/* Handle what has happened, waiting a tenth of a second at most. Returns false at the end. */
bool capture_step(struct capture *capture);
/* End the recording as a SIGTERM would. */
void capture_quit(void);
int capture_stop(struct capture *capture);
/* The reader's exit status: the command's own, if it has ended or is worth waiting for. */
int capture_status(struct capture *capture, bool failed);

#endif
