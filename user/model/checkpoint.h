/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model as events again, from which another model comes to the same totals. */
#ifndef MODEL_CHECKPOINT_H
#define MODEL_CHECKPOINT_H

#include "model/model.h"

enum checkpoint_kind {
	WITH_BLOCKS, /* so that later events can follow it */
	SNAPSHOT,
	INTERIM_SNAPSHOT, /* the recording goes on */
};

/* A whole trace but for its end. */
int checkpoint_write(const struct model *model, struct sink *sink, enum checkpoint_kind kind);
/* The events that there would be if the process had been attached to at @time. */
int introduce_process(const struct process *process, struct sink *sink, u64 time);

/* The pieces of a trace without events, for a caller that puts them in order of time. */
struct checkpoint_place {
	const struct model *model;
	struct sink *sink;
	u64 time;
	u32 pid; /* that the process is to have in the trace */
};

int checkpoint_begin_timeline(const struct model *model, struct sink *sink);
int checkpoint_begin_process(struct checkpoint_place place, const struct process *process,
			     bool shares_memory);
/* Its totals, even if it is still running. */
int checkpoint_end_process(struct checkpoint_place place, const struct process *process);
int checkpoint_put_kill(struct checkpoint_place place, const struct oom_kill *kill);
int checkpoint_put_together(struct checkpoint_place place);
/* This one may be left out. */
int write_live_sizes(const struct model *model, struct sink *sink);
int checkpoint_end_timeline(const struct model *model, struct sink *sink);

#endif
