/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's signals while it records. */
#ifndef RECORDER_SIGNALS_H
#define RECORDER_SIGNALS_H

#include "engines/engine.h"

void signals_catch(void);
/* From now on, a signal wakes @engine's drain thread, so that the main thread gets a batch. */
void signals_wake(struct engine *engine);
/* The signal that has asked for the end since the last call, or 0. */
int signals_take(void);
/* Whether a SIGUSR1 has come since the last call. */
bool signals_take_snapshot_request(void);
/* Act as if the reader had got a SIGTERM. */
void signals_quit(void);

#endif
