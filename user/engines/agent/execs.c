// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/execs.h"
#include "proc/procfs.h"

#define LONGEST_EXEC SECOND
#define PRUNE_INTERVAL (10 * SECOND)

struct exec {
	char *pending; /* the program whose agent has yet to start, or NULL */
	bool started_unannounced; /* a parent's MT_HOLD_SPAWNED for it may still come */
	u64 time;
};

/* What system() starts is never announced, so such entries go by age. */
static void prune(struct execs *execs, u64 now)
{
	struct map kept = {};

	map_for_each(entry, &execs->by_pid) {
		struct exec *exec = entry->pointer;

		if (exec->pending || now < exec->time + PRUNE_INTERVAL)
			map_set_pointer(&kept, entry->key, exec);
		else
			free(exec);
	}
	map_free(&execs->by_pid);
	execs->by_pid = kept;
	execs->prune_due = now + PRUNE_INTERVAL;
}

static struct exec *update_exec(struct execs *execs, u32 pid, u64 time)
{
	struct exec *exec = map_get_pointer(&execs->by_pid, pid);

	if (!exec) {
		exec = zalloc(sizeof(*exec));
		map_set_pointer(&execs->by_pid, pid, exec);
	}
	exec->time = time;
	return exec;
}

static void set_pending(struct exec *exec, char *program)
{
	free(exec->pending);
	exec->pending = program;
}

void execs_expect(struct execs *execs, u32 pid, const char *path, u64 time)
{
	set_pending(update_exec(execs, pid, time), must(strdup(path)));
}

void execs_follow(struct execs *execs, const struct mt_event *report)
{
	struct exec *exec = update_exec(execs, report->arg.hold.pid, report->time);
	u64 reason = report->arg.hold.reason;

	if (reason == MT_HOLD_ARRIVED) {
		if (!exec->pending)
			exec->started_unannounced = true;
		set_pending(exec, NULL);
	} else if (reason == MT_HOLD_SPAWNED && exec->started_unannounced) {
		exec->started_unannounced = false;
	} else {
		set_pending(exec, text_dup(report->text[MT_TEXT_HOLD_PATH]));
	}
	if (report->time > execs->prune_due)
		prune(execs, report->time);
}

bool execs_are_pending(const struct execs *execs)
{
	map_for_each(entry, &execs->by_pid) {
		const struct exec *exec = entry->pointer;

		if (exec->pending && process_is_alive(entry->key))
			return true;
	}
	return false;
}

bool execs_give_notice(const struct execs *execs, struct sink *sink, u64 now)
{
	bool found = false;

	map_for_each(entry, &execs->by_pid) {
		const struct exec *exec = entry->pointer;
		autofree char *text = NULL;

		if (!exec->pending)
			continue;
		if (now < exec->time + LONGEST_EXEC && process_is_alive(entry->key))
			continue;
		text = format(
			"%s ran without the preload library, so its heap is missing: it is static or setuid, LD_PRELOAD was cleared or replaced, or it failed to start; use --engine uprobe",
			exec->pending);
		put_notice(sink, now, true, text);
		found = true;
	}
	return found;
}

void execs_free(struct execs *execs)
{
	map_for_each(entry, &execs->by_pid) {
		set_pending(entry->pointer, NULL);
		free(entry->pointer);
	}
	map_free(&execs->by_pid);
}
