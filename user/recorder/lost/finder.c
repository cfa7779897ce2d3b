// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/finder.h"
#include "proc/procfs.h"
#include "recorder/lost/search.h"

/* A process's age comes in whole seconds. */
#define AGE_TOLERANCE (2 * SECOND)

/* NULL unless it runs, and has memory of its own. */
static const struct process *scannable(const struct finder *finder, u32 pid)
{
	const struct process *process = model_process(finder->stream->model, pid);

	return finder->capture->engine->scans_exits && process && process->space == process ?
		       process :
		       NULL;
}

/* It has no pid, so that the model can drop its repeats. */
static void tell_of_obstacle(const struct finder *finder, u32 pid, const char *obstacle)
{
	const struct process *process = scannable(finder, pid);
	autofree char *text = NULL;

	if (!process || !obstacle)
		return;
	text = format("%s could not be scanned for lost blocks: %s", process->name, obstacle);
	put_notice(finder->stream->sink, *finder->stream->now, false, text);
}

static void set_alarm(struct finder *finder)
{
	finder->capture->alarm = finder->waiting.count ? finder->waiting.at->copy.instant.now : 0;
}

static void take_copy(struct finder *finder, struct waiting_copy *taken, bool is_whole,
		      const char *obstacle)
{
	if (!is_whole) {
		tell_of_obstacle(finder, taken->copy.pid, obstacle);
		copy_free(&taken->copy);
		return;
	}
	vec_push(&finder->waiting, *taken);
	set_alarm(finder);
	finder->copier.engine->ops->wake(finder->copier.engine);
}

/* A process that has no blocks has lost none, and need not be stopped for that. */
static bool put_if_empty(const struct finder *finder, const struct process *process, bool is_last)
{
	struct mt_event scan = event_about(finder->stream, process, MT_POINTER_SCAN);

	if (process->blocks.count)
		return false;
	scan.arg.pointer_scan.is_last = is_last;
	sink_put(finder->stream->sink, &scan);
	return true;
}

/* The model may be behind, and a process that is none of ours must not be stopped. */
static bool pid_is_reused(const struct finder *finder, const struct process *process)
{
	u64 age = less(monotonic_time() - finder->capture->clock_offset, process->started);

	return (u64)process_age(process->pid) * SECOND + AGE_TOLERANCE < age;
}

static void prepare(const struct finder *finder, const struct process *process,
		    struct waiting_copy *taken)
{
	taken->serial = process->serial;
	taken->copy.image.engine = finder->copier.engine;
	taken->copy.image.keeps_sizes = process->has_older_blocks ||
					finder->stream->model->recording.sample_bytes;
}

void finder_copy_running(struct finder *finder, u32 pid, bool is_last)
{
	const struct process *process = scannable(finder, pid);
	struct waiting_copy taken = { .copy.pid = pid, .is_last = is_last };
	autofree char *obstacle = NULL;
	bool is_whole;

	if (!process || put_if_empty(finder, process, is_last) || pid_is_reused(finder, process))
		return;
	prepare(finder, process, &taken);
	is_whole = copy_running(&finder->copier, &taken.copy, &obstacle);
	take_copy(finder, &taken, is_whole, obstacle);
}

struct pause *finder_copy_exiting(struct finder *finder, const struct mt_event *hold)
{
	const struct process *process = scannable(finder, hold->pid);
	struct waiting_copy taken = { .copy.pid = hold->pid, .is_last = true };
	autofree char *obstacle = NULL;
	struct pause *pause;
	bool is_whole;

	if (!process || hold->arg.hold.status || put_if_empty(finder, process, true) ||
	    pid_is_reused(finder, process))
		return NULL;
	prepare(finder, process, &taken);
	is_whole = copy_exiting(&finder->copier, &taken.copy, hold, &pause, &obstacle);
	take_copy(finder, &taken, is_whole, obstacle);
	return pause;
}

void finder_search(struct finder *finder)
{
	struct waiting_copy taken = finder->waiting.at[0];
	const struct process *process = scannable(finder, taken.copy.pid);

	finder->waiting.count--;
	memmove(finder->waiting.at, finder->waiting.at + 1, finder->waiting.count * sizeof(taken));
	set_alarm(finder);
	if (process && process->serial == taken.serial)
		tell_of_obstacle(finder, process->pid,
				 search_copy(finder->stream, finder->capture, process, &taken.copy,
					     taken.is_last));
	copy_free(&taken.copy);
}

void finder_free(struct finder *finder)
{
	vec_for_each(taken, &finder->waiting)
		copy_free(&taken->copy);
	vec_free(&finder->waiting);
	map_for_each(entry, &finder->copier.restarts)
		free(entry->pointer);
	map_free(&finder->copier.restarts);
}
