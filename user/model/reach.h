/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the last scan for pointers found in one process. docs/lost.md says what it means. */
#ifndef MODEL_REACH_H
#define MODEL_REACH_H

#include "base/event.h"

/* Lost blocks of one stack that the same other lost blocks reach. */
struct lost_group {
	u32 stack;
	u32 origin; /* the stack of the directly lost blocks that they hang from */
	u64 bytes, blocks;
	VEC(u32) reachers; /* the stacks of those others */
	bool has_many; /* and so any stack that @reaches_many may be among them too */
	bool reaches_many;
};

struct holder {
	enum mt_holder_kind kind;
	u32 sharers; /* the variables that reach these blocks; 3 stands for any more */
	char *name; /* of the first of two variables, or of the nearest of more */
	char *detail; /* that of the second, or else the function whose frame it is in */
	u64 bytes, blocks;
	VEC(struct held_site) sites; /* the largest, and those on the way to them */
};

/* Zeroed has had no scan. */
struct reach {
	u64 time;
	bool is_last; /* the process was about to end */
	bool is_partial; /* freed memory had to count as roots */
	u64 bytes, blocks, took, paused;
	u64 unread; /* mostly of shared mappings, which were not in its page tables */
	VEC(struct lost_group) groups;
	VEC(struct holder) holders;
};

static inline bool may_be_held_unread(const struct reach *reach)
{
	return reach->unread && reach->groups.count;
}

void reach_free(struct reach *reach);
/* All but the sites' totals, as records with the ids and the time of @about. */
int reach_write(const struct reach *reach, struct sink *sink, const struct mt_event *about);
/* One record each, with the ids and the time of @event. */
int lost_group_write(const struct lost_group *group, struct sink *sink, struct mt_event event);
int holder_write(const struct holder *holder, struct sink *sink, struct mt_event event);

#endif
