/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the programs that ran without the agent. The agent reports each exec
 * before it happens, and the new program's agent reports that it has started.
 */
#ifndef ENGINES_AGENT_EXECS_H
#define ENGINES_AGENT_EXECS_H

#include "base/event.h"
#include "base/map.h"

/* Zeroed is empty. */
struct execs {
	struct map by_pid; /* struct exec * */
	u64 prune_due;
};

static inline bool is_exec_report(const struct mt_event *event)
{
	return event->type == MT_HOLD && event->arg.hold.reason >= MT_HOLD_EXPECTED;
}

/* For the command's own exec, which no agent precedes. */
void execs_expect(struct execs *execs, u32 pid, const char *path, u64 time);
void execs_follow(struct execs *execs, const struct mt_event *report);
/* Whether a process that is still alive has yet to start its agent. */
bool execs_are_pending(const struct execs *execs);
/* Returns whether there was any such program. */
bool execs_give_notice(const struct execs *execs, struct sink *sink, u64 now);
/* Leaves it empty. */
void execs_free(struct execs *execs);

#endif
