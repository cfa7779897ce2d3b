// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/memtrack_processes.h"

struct address_space {
	u64 program_break; /* 0 before the first brk */
	u64 rss[NR_RSS_MEMBERS];
};

static struct address_space *space_of(struct memtrack_processes *processes, u32 pid)
{
	if (!map_get(&processes->by_pid, pid))
		map_set_pointer(&processes->by_pid, pid, zalloc(sizeof(struct address_space)));
	return map_get_pointer(&processes->by_pid, pid);
}

/* A child starts with its parent's break and counters, and no event repeats them. */
void memtrack_follow_lifetime(struct memtrack_processes *processes, const struct mt_event *event)
{
	struct address_space *space = space_of(processes, event->pid);

	if (event->type == MT_FORK) {
		*space = *space_of(processes, event->arg.fork.parent);
		return;
	}
	map_remove(&processes->by_pid, event->pid);
	free(space);
}

void memtrack_complete_brk(struct memtrack_processes *processes, struct mt_event *event)
{
	struct address_space *space = space_of(processes, event->pid);
	u64 address = event->arg.map.address;

	event->arg.map.old = space->program_break ?: address;
	if (address)
		space->program_break = address;
}

void memtrack_complete_rss(struct memtrack_processes *processes, struct mt_event *event,
			   enum rss_member member, u64 bytes)
{
	struct address_space *space = space_of(processes, event->pid);

	space->rss[member] = bytes;
	event->arg.rss.file = space->rss[RSS_FILE];
	event->arg.rss.anonymous = space->rss[RSS_ANONYMOUS];
	event->arg.rss.swap = space->rss[RSS_SWAP];
	event->arg.rss.shared = space->rss[RSS_SHARED];
}

void memtrack_processes_free(struct memtrack_processes *processes)
{
	map_for_each(entry, &processes->by_pid)
		free(entry->pointer);
	map_free(&processes->by_pid);
}
