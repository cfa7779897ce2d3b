/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An agent in another pid namespace knows only its ids there, and tags them. These are the reader's. */
#ifndef ENGINES_AGENT_NAMESPACES_H
#define ENGINES_AGENT_NAMESPACES_H

#include "base/map.h"

#include <memtrace/agent/channel.h>

/* Zeroed is empty. */
struct namespaces {
	VEC(u64) inodes; /* by number */
	struct map outer_ids; /* by tagged id */
};

static inline bool is_tagged(u64 id)
{
	return id >> MT_ID_BITS;
}

/* Its inode, or 0. */
u64 namespace_of(u32 pid, const char *kind);
/* The pid by which an agent in that process calls itself. Returns 0 if there are too many namespaces. */
u32 tagged_pid(struct namespaces *namespaces, u32 pid);
/*
 * These two leave an id as it is if its task has gone unseen. It then passes for no other.
 * @is_new if it may have changed hands.
 */
u32 outer_pid(struct namespaces *namespaces, u32 id, bool is_new);
u32 outer_tid(struct namespaces *namespaces, u32 pid, u32 id, bool is_new);

#endif
