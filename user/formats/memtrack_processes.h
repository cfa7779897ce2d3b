/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an artifact's events leave unsaid about a process, and its earlier events tell. */
#ifndef FORMATS_MEMTRACK_PROCESSES_H
#define FORMATS_MEMTRACK_PROCESSES_H

#include "base/map.h"

/* The kernel's counters of a process's pages, numbered as its rss_stat tracepoint does. */
enum rss_member { RSS_FILE, RSS_ANONYMOUS, RSS_SWAP, RSS_SHARED, NR_RSS_MEMBERS };

/* Zeroed is empty. */
struct memtrack_processes {
	struct map by_pid;
};

/* Take in a fork, an exec or an exit. */
void memtrack_follow_lifetime(struct memtrack_processes *processes, const struct mt_event *event);
/* Give a brk event the break that it moved from. */
void memtrack_complete_brk(struct memtrack_processes *processes, struct mt_event *event);
/* Give an rss event all the counters, of which @member has changed to @bytes. */
void memtrack_complete_rss(struct memtrack_processes *processes, struct mt_event *event,
			   enum rss_member member, u64 bytes);
void memtrack_processes_free(struct memtrack_processes *processes);

#endif
