// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/execs.h"
#include "proc/procfs.h"

#define LOOK_INTERVAL (50 * MILLISECOND)
/* How long an exec may take. */
#define PATIENCE SECOND
#define FORGET_AFTER (10 * SECOND)

struct exec {
	char *missing; /* the program that has yet to arrive, or NULL */
	bool came_unannounced;
	u64 time;
};

/* Those that system() starts are never announced. */
static void forget_settled(struct arrivals *arrivals, u64 now)
{
	struct map kept = {};

	map_for_each(entry, &arrivals->execs) {
		struct exec *exec = entry->pointer;

		if (exec->missing || now < exec->time + FORGET_AFTER)
			map_set_pointer(&kept, entry->key, exec);
		else
			free(exec);
	}
	map_free(&arrivals->execs);
	arrivals->execs = kept;
	arrivals->forget_due = now + FORGET_AFTER;
}

void arrivals_note(struct arrivals *arrivals, const struct mt_event *event)
{
	struct exec *exec = map_get_pointer(&arrivals->execs, event->arg.hold.pid) ?:
				    zalloc(sizeof(*exec));
	u64 reason = event->arg.hold.reason;

	exec->time = event->time;
	map_set_pointer(&arrivals->execs, event->arg.hold.pid, exec);
	if (reason == MT_HOLD_SPAWNED && exec->came_unannounced) {
		exec->came_unannounced = false;
	} else {
		exec->came_unannounced |= reason == MT_HOLD_ARRIVED && !exec->missing;
		free(exec->missing);
		exec->missing = reason == MT_HOLD_ARRIVED ? NULL : text_dup(event->text[0]);
	}
	if (event->time > arrivals->forget_due)
		forget_settled(arrivals, event->time);
}

void arrivals_expect(struct arrivals *arrivals, u32 pid, const char *path, u64 time)
{
	arrivals_note(arrivals, &(struct mt_event){ .time = time,
						    .arg.hold = { MT_HOLD_EXPECTED, pid },
						    .text = { text_of(path) } });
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
		if (((struct exec *)entry->pointer)->missing && is_alive(entry->key))
			return true;
	return false;
}

void arrivals_report(const struct arrivals *arrivals, struct sink *sink, u64 now)
{
	map_for_each(entry, &arrivals->execs) {
		const struct exec *exec = entry->pointer;
		autofree char *text = NULL;

		if (!exec->missing || (now < exec->time + PATIENCE && is_alive(entry->key)))
			continue;
		text = format(
			"%s ran without the preload library, so its heap is missing: it is static or setuid, its environment was cleared, or it failed to start; use --engine uprobe",
			exec->missing);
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
