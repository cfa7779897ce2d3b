// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/arrivals.h"
#include "capture/procfs.h"

#define LOOK_INTERVAL (50 * MILLISECOND)
/* How long an exec may take. */
#define PATIENCE SECOND

/* posix_spawn() returns, and tells of its child, perhaps after the child has arrived. */
struct exec {
	int missing;
	u64 time;
	char *path;
};

static void add(struct arrivals *arrivals, u32 pid, int change, struct mt_text path, u64 time)
{
	struct exec *exec = map_get_pointer(&arrivals->execs, pid) ?: zalloc(sizeof(*exec));

	exec->missing += change;
	exec->time = time;
	if (change > 0) {
		free(exec->path);
		exec->path = text_dup(path);
	}
	map_set_pointer(&arrivals->execs, pid, exec);
	if (exec->missing)
		return;
	map_remove(&arrivals->execs, pid);
	free(exec->path);
	free(exec);
}

void arrivals_expect(struct arrivals *arrivals, u32 pid, const char *path, u64 time)
{
	add(arrivals, pid, 1, text_of(path), time);
}

void arrivals_note(struct arrivals *arrivals, const struct mt_event *event)
{
	add(arrivals, event->arg.hold.pid, event->arg.hold.reason == MT_HOLD_EXPECTED ? 1 : -1,
	    event->text[0], event->time);
}

static bool is_alive(u32 pid)
{
	u32 tid;
	autofree char *status = live_status(pid, &tid);

	return status;
}

bool arrivals_are_pending(const struct arrivals *arrivals)
{
	map_for_each(entry, &arrivals->execs)
		if (((struct exec *)entry->pointer)->missing > 0 && is_alive(entry->key))
			return true;
	return false;
}

void arrivals_report(const struct arrivals *arrivals, struct sink *sink, u64 now)
{
	map_for_each(entry, &arrivals->execs) {
		const struct exec *exec = entry->pointer;
		autofree char *text = NULL;

		if (exec->missing < 0 || (now < exec->time + PATIENCE && is_alive(entry->key)))
			continue;
		text = format(
			"%s ran without the preload library, so its heap is missing: it is static or setuid, or its environment was cleared; use --engine uprobe",
			exec->path);
		put_notice(sink, now, true, text);
	}
}

pid_list arrivals_vanished(struct arrivals *arrivals, const struct model *model, u64 until)
{
	struct map gone = {};
	pid_list pids = {};

	if (until < arrivals->look_due)
		return pids;
	map_for_each(entry, &model->running) {
		u64 since = map_get(&arrivals->gone, entry->key);

		if (since && since < until)
			vec_push(&pids, entry->key);
		else if (since || !is_alive(entry->key))
			map_set(&gone, entry->key, since ?: monotonic_time());
	}
	map_free(&arrivals->gone);
	arrivals->gone = gone;
	arrivals->look_due = until + LOOK_INTERVAL;
	return pids;
}
