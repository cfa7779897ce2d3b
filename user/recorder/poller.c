// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/poller.h"
#include "model/checkpoint.h"
#include "proc/procfs.h"
#include "recorder/accounting.h"

#define TOTALS_INTERVAL (10 * MILLISECOND)
#define SCAN_INTERVAL SECOND
#define SCANS_PER_IDLE_TIME 4
/* Readings are spaced so that they take at most one part in this of the time. */
#define DUTY 20

void poller_free(struct poller *poller)
{
	vec_for_each(polled, &poller->processes)
		page_history_free(&polled->history);
	vec_free(&poller->processes);
	map_for_each(entry, &poller->user_names)
		free(entry->pointer);
	map_free(&poller->user_names);
}

void poller_put_totals(struct poller *poller, const struct process *process)
{
	struct polled_process *polled = vec_reach(&poller->processes, process->index);
	struct mt_event event = event_about(&poller->stream, process, MT_TOTALS);

	if (polled->heap == process->heap && polled->mapped == process->mapped)
		return;
	polled->heap = process->heap;
	polled->mapped = process->mapped;
	polled->totals_due = event.time + TOTALS_INTERVAL;
	event.arg.totals.heap = process->heap;
	event.arg.totals.mapped = process->mapped;
	sink_put(poller->stream.sink, &event);
}

void poller_forget(struct poller *poller, const struct process *process)
{
	poller_put_totals(poller, process);
	page_history_free(&poller->processes.at[process->index].history);
}

static void look_at(struct poller *poller, const struct process *process, bool closely)
{
	bool owns_memory = process->space == process;
	u32 tid;
	autofree char *status = live_status(process->pid, &tid);

	if (status && (closely || identity_is_unsettled(&poller->stream, process)))
		put_identity(&poller->stream, process, status, &poller->user_names);
	if (status && owns_memory)
		put_rss(&poller->stream, process, status);
	poller_put_totals(poller, process);
	if (!status)
		return;
	poller->saw_none_alive = false;
	if (closely && owns_memory && poller->scans_pages)
		put_residency(&poller->stream, &poller->residency, process, tid,
			      &poller->processes.at[process->index].history);
}

static void look_at_all(struct poller *poller, bool closely)
{
	poller->saw_none_alive = true;
	map_for_each(entry, &poller->stream.model->running)
		look_at(poller, entry->pointer, closely);
}

void poller_look_at(struct poller *poller, const struct process *process)
{
	look_at(poller, process, true);
}

void poller_look_at_all(struct poller *poller)
{
	look_at_all(poller, true);
	put_cgroup_usage(&poller->stream);
}

void poller_look_quickly(struct poller *poller)
{
	look_at_all(poller, false);
	put_cgroup_usage(&poller->stream);
}

void poller_compact_model(struct poller *poller)
{
	__typeof__(poller->processes) old = poller->processes;
	struct model *model = poller->stream.model;
	struct map by_pid = {};

	map_for_each(entry, &model->running) {
		const struct process *process = entry->pointer;

		if (process->index < old.count)
			map_set_pointer(&by_pid, process->pid, &old.at[process->index]);
	}
	model_compact(model);
	poller->processes = (__typeof__(old)){};
	map_for_each(entry, &by_pid) {
		const struct polled_process *polled = entry->pointer;

		*vec_reach(&poller->processes, model_process(model, entry->key)->index) = *polled;
	}
	map_free(&by_pid);
	vec_free(&old);
}

/* One slow scan may be chance, so the quicker of the last two sets the pace. */
static void scan_and_plan(struct poller *poller, u64 began)
{
	u64 idle_time = poller->residency.tools.idle_time;
	u64 took, interval = SCAN_INTERVAL;

	poller_look_at_all(poller);
	took = monotonic_time() - began;
	if (idle_time)
		interval = min(interval, idle_time / SCANS_PER_IDLE_TIME);
	poller->scan_due = began + max(interval, DUTY * min(took, poller->scan_took));
	poller->scan_took = took;
	poller->residency.last_round = began;
}

void poller_tick(struct poller *poller)
{
	u64 began = monotonic_time();

	if (began >= poller->scan_due) {
		scan_and_plan(poller, began);
	} else if (began >= poller->rss_due) {
		look_at_all(poller, false);
		poller->rss_due = began +
				  max(poller->rss_interval, DUTY * (monotonic_time() - began));
	}
}
