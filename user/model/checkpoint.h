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

#endif
