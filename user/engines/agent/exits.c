// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/exits.h"
#include "proc/procfs.h"

#define POLL_INTERVAL (50 * MILLISECOND)
/* With many processes, polling takes at most one part in this of the time. */
#define DUTY 20

pid_list exits_find(struct exits *exits, const struct map *running, u64 until)
{
	struct map gone_since = {};
	u64 began = monotonic_time();
	pid_list pids = {};

	if (until < exits->poll_due)
		return pids;
	map_for_each(entry, running) {
		u64 since = map_get(&exits->gone_since, entry->key);

		if (!since && !process_is_alive(entry->key))
			map_set(&gone_since, entry->key, monotonic_time());
		else if (since >= until)
			map_set(&gone_since, entry->key, since);
		else if (since)
			vec_push(&pids, entry->key);
	}
	map_free(&exits->gone_since);
	exits->gone_since = gone_since;
	exits->poll_due = until + max(POLL_INTERVAL, DUTY * (monotonic_time() - began));
	return pids;
}
