/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A live recording, from its start to its end:
 *
 *	engine - drain thread - capture - dispatcher - model, and the caller's sink
 *					  poller ----'
 *
 * It is the last thing that the reader does, so it frees nothing.
 */
#ifndef RECORDER_RECORDER_H
#define RECORDER_RECORDER_H

#include "recorder/bounds.h"
#include "recorder/dispatch.h"
#include "recorder/launch.h"
#include "recorder/own_share.h"

struct recorder_settings {
	const struct engine_ops *engine_ops;
	struct engine_settings engine;
	struct redirection redirection;
	bool keeps_every_process; /* instead of folding the older ones that have ended */
	bool finds_lost;
	bool may_doze; /* nothing needs it to wake often */
	u64 duration; /* 0 for no limit */
	u64 idle_time;
	struct debug_search *search;
	const char *command_line;
};

struct recorder {
	const struct recorder_settings *settings;
	struct model *model;
	struct engine *engine;
	struct launch launch;
	struct drain drain;
	struct capture capture;
	struct sink records; /* the engine's way into that */
	struct dispatcher dispatcher;
	struct bounds bounds;
	struct own_share own_share;

	u64 started; /* by the rings' clock */
	u64 deadline; /* by the reader's; 0 for none */
	bool is_recording; /* the probes that can be in place by now are */
	bool forwarded_signal;
	bool is_cut_short; /* for lack of memory */
	u64 snapshot_asked_at; /* by the rings' clock; 0 if none is wanted */
	bool is_snapshot_due; /* after this step */
};

/* Do all that can fail for the user's reasons, but write nothing and run nothing yet. */
int recorder_prepare(struct recorder *recorder, const struct recorder_settings *settings,
		     struct model *model);
/* @output, which may be NULL, gets every event that the model gets. */
void recorder_start(struct recorder *recorder, struct sink *output);
/* Handle what has happened, waiting a tenth of a second at most unless it dozes. Returns false at the end. */
bool recorder_step(struct recorder *recorder);
/* Between steps, if it finds lost blocks: scan every process, and wait for the results. */
void recorder_find_lost(struct recorder *recorder);
/* Between steps: fold every thread and process that has ended. */
void recorder_fold_all(struct recorder *recorder);
int recorder_stop(struct recorder *recorder);
/*
 * The reader's exit status: the command's own, if it has ended or is worth waiting for.
 * This may free the model.
 */
int recorder_status(struct recorder *recorder, bool failed);

#endif
