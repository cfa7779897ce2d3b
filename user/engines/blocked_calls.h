/* SPDX-License-Identifier: GPL-2.0-or-later */
/* System calls that a stop would change. Only for pause.c, on its visit's thread. */
#ifndef ENGINES_BLOCKED_CALLS_H
#define ENGINES_BLOCKED_CALLS_H

#include "base/map.h"
#include "engines/inline/tracee.h"

/* Before the stop. It notes an obstacle if a thread waits in a transfer that would be cut short. */
int check_transfers(struct tracee *tracee);
/* After it. @restarts lasts from one pause to the next, and its values are to be freed. */
void keep_timeouts(struct tracee *tracee, struct map *restarts);
/* Just before the threads go on. */
void note_restarts(const struct tracee *tracee, struct map *restarts);

#endif
