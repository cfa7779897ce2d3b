/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Several traces, from any hosts, read as the one trace of a job. */
#ifndef FORMATS_JOB_H
#define FORMATS_JOB_H

#include "base/event.h"
#include "base/map.h"
#include "formats/input.h"

/*
 * Send the events of all @inputs to @sink, in order of their hosts' clocks. A process whose pid is
 * taken gets a spare one, and @own_pids its own by that, before its first event.
 */
int job_read(struct input *inputs, size_t count, struct sink *sink, struct map *own_pids);
/* Say why one cannot be part of a job. Returns -1. */
int refuse_artifact(const struct input *input);

#endif
