/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Under the preload engine: the processes that ran without the library, or went without a word. */
#ifndef ENGINES_AGENT_ARRIVALS_H
#define ENGINES_AGENT_ARRIVALS_H

#include "model/model.h"

/* Zeroed is empty. */
struct arrivals {
	struct map execs; /* by pid */
	struct map gone; /* by pid: since when */
	u64 look_due, forget_due;
};

void arrivals_expect(struct arrivals *arrivals, u32 pid, const char *path, u64 time);
/* Take in one of the library's hold records. */
void arrivals_note(struct arrivals *arrivals, const struct mt_event *event);
/* Whether a process that is still alive has yet to arrive. */
bool arrivals_are_pending(const struct arrivals *arrivals);
void arrivals_report(const struct arrivals *arrivals, struct sink *sink, u64 now);

/* The model's running processes that had gone before @until, so that all their records are in. */
pid_list arrivals_vanished(struct arrivals *arrivals, const struct model *model, u64 until);

#endif
