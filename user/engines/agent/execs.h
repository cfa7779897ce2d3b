/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the programs that ran without the agent. The agent reports each exec
 * before it happens, and the new program's agent reports that it has started.
 */
#ifndef ENGINES_AGENT_EXECS_H
#define ENGINES_AGENT_EXECS_H

#include "engines/engine.h"

struct execs {
	struct engine *engine; /* for notices */
	const char *escape_text; /* follows "ran without" */
	struct map by_pid; /* struct exec * */
	u8 *is_known; /* a bit for each pid: that it ran a program or exited, and an agent said so */
	bool some_escaped;
};

static inline bool is_exec_report(const struct mt_event *event)
{
	return event->type == MT_HOLD && event->arg.hold.reason >= MT_HOLD_EXPECTED;
}

/* For the command's own exec, which no agent precedes. */
void execs_expect(struct execs *execs, u32 pid, const char *path, u64 time);
/* These two take any record that has no stack. The module, if it runs, sees every exec. */
void execs_follow(struct execs *execs, const struct mt_event *event);
void execs_follow_module(struct execs *execs, const struct mt_event *event);
/* Give notice of those that are over, and forget them. All records up to @until are in. */
void execs_prune(struct execs *execs, u64 until);
/* Whether a process that is still alive has yet to start its agent. */
bool execs_are_pending(const struct execs *execs);
/* Forget those that had only just begun when the recording was ended under running processes. */
void execs_excuse(struct execs *execs, u64 cut_at);
/* Give notice of the rest. Returns whether there was ever such a program. */
bool execs_finish(struct execs *execs);
/* Leaves it empty. */
void execs_free(struct execs *execs);

#endif
