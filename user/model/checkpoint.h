/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model as events again, from which another model comes to the same totals. */
#ifndef MODEL_CHECKPOINT_H
#define MODEL_CHECKPOINT_H

#include "model/model.h"

/* To bound a checkpoint's size, older ones than these are merged by name and exit status. */
#define KEPT_ENDED_PROCESSES 1000

/* A whole trace but for its end. Later events can follow it only if it is @with_blocks. */
int checkpoint_write(const struct model *model, struct sink *sink, bool with_blocks);
/* The events that there would be if the process had been attached to at @time. */
int introduce_process(const struct process *process, struct sink *sink, u64 time);
/* Pass @model through a checkpoint. This changes the indexes of its processes and sites. */
void model_compact(struct model *model);

#endif
