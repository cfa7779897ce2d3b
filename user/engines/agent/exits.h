/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the exits that the agent cannot report, as of a process that is killed. */
#ifndef ENGINES_AGENT_EXITS_H
#define ENGINES_AGENT_EXITS_H

#include "base/map.h"

/* Zeroed is empty. */
struct exits {
	struct map gone_since; /* times, by pid */
	u64 poll_due;
};

/* The keys of @running that had gone before @until, so that all their records are in. */
pid_list exits_find(struct exits *exits, const struct map *running, u64 until);

#endif
