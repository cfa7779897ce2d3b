// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/execs.h"
#include "proc/procfs.h"

#include <limits.h>
#include <memtrace/agent/channel.h>

#define LONGEST_EXEC SECOND
#define LONGEST_LOADING (100 * MILLISECOND)
#define LONGEST_SPAWN (10 * SECOND)
/* The kernel's. */
#define PID_LIMIT (1U << 22)

struct exec {
	char *pending; /* the program whose agent has yet to start, or NULL */
	bool started_unannounced; /* a parent's MT_HOLD_SPAWNED for it may still come */
	u64 time;
	u64 gone_at; /* when its process was found to have ended, or 0 */
};

static struct exec *update_exec(struct execs *execs, u32 pid, u64 time)
{
	struct exec *exec = map_get_pointer(&execs->by_pid, pid);

	if (!exec) {
		exec = zalloc(sizeof(*exec));
		map_set_pointer(&execs->by_pid, pid, exec);
	}
	exec->time = time;
	exec->gone_at = 0;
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

static void tell_of_escape(struct execs *execs, const char *program)
{
	execs->some_escaped = true;
	engine_notice(execs->engine, true, "%s ran without %s; use --engine uprobe", program,
		      execs->escape_text);
}

/* Returns what it was. */
static bool set_known(struct execs *execs, u64 pid, bool is_known)
{
	u8 *byte, bit = 1U << pid % CHAR_BIT;
	bool was_known;

	if (!execs->is_known)
		execs->is_known = zalloc(PID_LIMIT / CHAR_BIT);
	byte = &execs->is_known[pid % PID_LIMIT / CHAR_BIT];
	was_known = *byte & bit;
	*byte = is_known ? *byte | bit : *byte & ~bit;
	return was_known;
}

static void follow_report(struct execs *execs, const struct mt_event *report)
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
}

/* A program that is ended so soon may not have got as far as the agent, and has done nothing. */
static void follow_cancellation(struct execs *execs, u32 pid, u64 time)
{
	struct exec *exec = map_get_pointer(&execs->by_pid, pid);

	if (!exec || !exec->pending || time > exec->time + LONGEST_LOADING)
		return;
	engine_notice(execs->engine, false,
		      "%s was killed as it started, before the agent could report", exec->pending);
	set_pending(exec, NULL);
}

void execs_follow(struct execs *execs, const struct mt_event *event)
{
	if (event->type == MT_EXIT)
		set_known(execs, event->pid, true);
	if (!is_exec_report(event))
		return;
	if (event->arg.hold.reason == MT_HOLD_CANCELLED) {
		follow_cancellation(execs, event->arg.hold.pid, event->time);
	} else if (event->arg.hold.reason != MT_HOLD_REAPED) {
		set_known(execs, event->arg.hold.pid, true);
		follow_report(execs, event);
	} else if (!set_known(execs, event->arg.hold.pid, false)) {
		engine_notice(
			execs->engine, true,
			"a child exited unseen, so it may have run a program without the preload library, by a system call of its own; use --engine uprobe");
	}
}

void execs_follow_module(struct execs *execs, const struct mt_event *event)
{
	struct exec *exec;

	if (is_exec_report(event) && event->arg.hold.reason == MT_HOLD_ARRIVED)
		follow_report(execs, event);
	if (event->type == MT_EXIT && mt_cancels((int)event->arg.exit.status) &&
	    !event->arg.exit.oom_killed)
		follow_cancellation(execs, event->pid, event->time);
	if (event->type != MT_EXEC)
		return;
	exec = update_exec(execs, event->pid, event->time);
	if (exec->pending)
		tell_of_escape(execs, exec->pending);
	set_pending(exec, text_dup(event->text[MT_TEXT_EXEC_PATH]));
}

/* Returns whether it is still needed. What system() starts is never announced, so it goes by age. */
static bool prune_exec(struct execs *execs, u32 pid, struct exec *exec, u64 until)
{
	if (!exec->pending)
		return until < exec->time + LONGEST_SPAWN;
	if (!exec->gone_at && !process_is_alive(pid))
		exec->gone_at = engine_time(execs->engine);
	if (!exec->gone_at || until < exec->gone_at)
		return true;
	tell_of_escape(execs, exec->pending);
	set_pending(exec, NULL);
	return false;
}

void execs_prune(struct execs *execs, u64 until)
{
	struct map kept = {};

	map_for_each(entry, &execs->by_pid) {
		if (prune_exec(execs, entry->key, entry->pointer, until))
			map_set_pointer(&kept, entry->key, entry->pointer);
		else
			free(entry->pointer);
	}
	map_free(&execs->by_pid);
	execs->by_pid = kept;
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

void execs_excuse(struct execs *execs, u64 cut_at)
{
	map_for_each(entry, &execs->by_pid) {
		struct exec *exec = entry->pointer;

		if (exec->time + LONGEST_LOADING > cut_at)
			set_pending(exec, NULL);
	}
}

bool execs_finish(struct execs *execs)
{
	map_for_each(entry, &execs->by_pid) {
		const struct exec *exec = entry->pointer;
		bool is_recent = *execs->engine->now < exec->time + LONGEST_EXEC;

		if (exec->pending && !(is_recent && process_is_alive(entry->key)))
			tell_of_escape(execs, exec->pending);
	}
	return execs->some_escaped;
}

void execs_free(struct execs *execs)
{
	map_for_each(entry, &execs->by_pid) {
		set_pending(entry->pointer, NULL);
		free(entry->pointer);
	}
	map_free(&execs->by_pid);
	free(execs->is_known);
	execs->is_known = NULL;
}
