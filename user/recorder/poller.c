// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/poller.h"
#include "base/labels.h"
#include "proc/procfs.h"
#include "recorder/accounting.h"

#define TOTALS_INTERVAL (10 * MILLISECOND)
#define SCAN_INTERVAL SECOND
#define SCANS_PER_IDLE_TIME 4
/* Readings are spaced so that they take at most one part in this of the time. */
#define DUTY 20
/* A process that has grown by both this much and a sixteenth is scanned early: it may be at its peak. */
#define OUTGROWN_BYTES (2 << 20)
#define OUTGROWN_DIVISOR 16
/* Of mappings that a process may have used since its last scan. */
#define UNREAD_BYTES (8 << 20)

/* Asking idle processes whether they have run takes at most one part in this of the time. */
#define SWEEP_DUTY 1000
/* In less CPU time than this, a process can take a few dozen megabytes at most. */
#define NOTABLE_RUN (5 * MILLISECOND)
#define THRIFTY_DUTY 200
#define THRIFTY_AGE (60 * SECOND)

enum look { LOOK_QUICKLY, LOOK_CLOSELY };

void poller_free(struct poller *poller)
{
	vec_for_each(polled, &poller->processes)
		page_history_free(&polled->history.pages);
	vec_free(&poller->processes);
	census_taker_free(&poller->census);
	oom_watch_free(&poller->oom_watch);
	residency_free(&poller->residency);
	map_for_each(entry, &poller->user_names)
		free(entry->pointer);
	map_free(&poller->user_names);
}

static void put_totals(struct poller *poller, const struct process *process)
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

void poller_note_event(struct poller *poller, const struct process *process)
{
	put_totals(poller, process);
	poller->processes.at[process->index].activity.busy_at = *poller->stream.now;
}

void poller_forget(struct poller *poller, const struct process *process)
{
	put_totals(poller, process);
	census_note_exit(&poller->census, &poller->processes.at[process->index].footprint);
	page_history_free(&poller->processes.at[process->index].history.pages);
}

void poller_check_exit(const struct poller *poller, const struct process *process,
		       const struct mt_event *exit)
{
	autofree char *text = NULL;
	u64 mapped = 0;

	if (exit->arg.exit.peak_rss)
		return;
	map_for_each(entry, &process->mapped_by)
		mapped += entry->value;
	if (mapped < books_in_use(&process->books) + UNREAD_BYTES)
		return;
	text = format(
		"%s ended with no last reading, so it may have used more of its mappings than peak RSS and the resident parts show",
		process->name);
	put_notice(poller->stream.sink, exit->time, false, text);
}

static bool has_outgrown_books(const struct process *process)
{
	u64 scanned = books_in_use(&process->books);

	return rss_and_swap(&process->rss) >
	       scanned + max(OUTGROWN_BYTES, scanned / OUTGROWN_DIVISOR);
}

static void look_at_identity(struct poller *poller, const struct process *process,
			     const char *status)
{
	const char *old_cgroup = process->cgroup;

	put_identity(&poller->stream, process, status, &poller->user_names);
	if (process->cgroup != old_cgroup)
		oom_watch_add(&poller->oom_watch, process->cgroup);
}

static void look_at(struct poller *poller, const struct process *process, enum look look,
		    u64 held_until)
{
	bool closely = look == LOOK_CLOSELY;
	bool owns_memory = process->space == process;
	struct polled_process *polled = vec_reach(&poller->processes, process->index);
	u32 tid;
	autofree char *status = live_status(process->pid, &tid);

	if (status && (closely || identity_is_unsettled(&poller->stream, process)))
		look_at_identity(poller, process, status);
	if (status && owns_memory)
		put_rss(&poller->stream, process, status);
	put_totals(poller, process);
	if (!status)
		return;
	poller->saw_none_alive = false;
	if (poller->census.top && owns_memory)
		footprint_update(&polled->footprint, tid, status);
	if (poller->scans_pages && !polled->was_asked_for_rank)
		put_rank(&poller->stream, process);
	polled->was_asked_for_rank = true;
	if (!owns_memory || !poller->scans_pages)
		return;
	if (closely)
		put_residency(&poller->stream, &poller->residency,
			      &(struct scan_request){
				      .process = process,
				      .tid = tid,
				      .status = status,
				      .history = &polled->history,
				      .held_until = held_until,
			      });
	else if (has_outgrown_books(process))
		poller->has_outgrown = true;
}

/* Returns whether to look at it. One idle process gets its turn in each round all the same. */
static bool may_have_changed(struct poller *poller, const struct process *process, size_t turn,
			     u64 least)
{
	struct polled_process *polled = vec_reach(&poller->processes, process->index);

	if (!poller->skips_idle)
		return true;
	return claims_a_look(&polled->activity, process->pid, *poller->stream.now, least) ||
	       identity_is_unsettled(&poller->stream, process) || poller->census.doubts_shares ||
	       turn == poller->nr_rounds % poller->stream.model->running.count;
}

/* But those idle ones that have run for @least at most. @cgroups gets the others' cgroups. */
static void look_at_all(struct poller *poller, enum look look, struct intern *cgroups, u64 least)
{
	size_t turn = 0;

	poller->saw_none_alive = !poller->skips_idle;
	poller->next_serial = poller->stream.model->nr_entries_made;
	map_for_each(entry, &poller->stream.model->running) {
		const struct process *process = entry->pointer;

		if (!may_have_changed(poller, process, turn++, least))
			continue;
		look_at(poller, process, look, 0);
		if (cgroups)
			add_with_ancestors(cgroups, process->cgroup);
	}
	poller->census.doubts_shares = false;
	poller->nr_rounds++;
}

/* A reader that is behind takes no looks, so the last may be from before a process joined. */
bool poller_saw_none_alive(const struct poller *poller)
{
	if (!poller->saw_none_alive)
		return false;
	map_for_each(entry, &poller->stream.model->running) {
		const struct process *process = entry->pointer;

		if (process->serial >= poller->next_serial)
			return false;
	}
	return true;
}

static void sweep_idle(struct poller *poller)
{
	u64 began = monotonic_time();

	if (!poller->skips_idle)
		return;
	map_for_each(entry, &poller->stream.model->running) {
		const struct process *process = entry->pointer;

		check_activity(&vec_reach(&poller->processes, process->index)->activity,
			       process->pid);
	}
	poller->sweep_due = began + SWEEP_DUTY * (monotonic_time() - began);
}

static void look_closely_at_all(struct poller *poller, u64 least)
{
	struct intern cgroups = {};

	residency_begin_round(&poller->residency);
	look_at_all(poller, LOOK_CLOSELY, &cgroups, least);
	residency_end_round(&poller->stream, &poller->residency);
	put_cgroup_usage(&poller->stream, &cgroups);
	intern_free(&cgroups);
}

static void put_census(struct poller *poller, const struct oom_kill *kill)
{
	resident_list residents = {};

	if (!poller->census.top)
		return;
	map_for_each(entry, &poller->stream.model->running) {
		const struct process *process = entry->pointer;
		struct footprint *footprint = &poller->processes.at[process->index].footprint;

		if (footprint->tid)
			vec_push(&residents, (struct resident){ process, footprint });
	}
	take_census(&poller->census, &poller->stream, &residents, kill);
	vec_free(&residents);
}

void poller_look_at_held(struct poller *poller, const struct process *process, u64 held_until)
{
	residency_begin_round(&poller->residency);
	look_at(poller, process, LOOK_CLOSELY, held_until);
	if (monotonic_time() < held_until || process->books.time == *poller->stream.now ||
	    process->space != process || poller->told_of_late_look)
		return;
	poller->told_of_late_look = true;
	put_notice(
		poller->stream.sink, *poller->stream.now, false,
		"a process ended before the reader could take a last look at its pages, so its resident parts are older or missing");
}

void poller_look_at_all(struct poller *poller)
{
	sweep_idle(poller);
	look_closely_at_all(poller, 0);
	put_census(poller, NULL);
}

void poller_look_at_kill(struct poller *poller, const struct mt_event *event)
{
	autofree char *cgroup = printable(event->text[MT_TEXT_OOM_CGROUP]);
	const struct process *victim = model_process(poller->stream.model, event->pid);
	struct oom_kill kill = oom_kill_of(event);
	struct intern cgroups = {};

	/* It may have changed its user and died before its status was read. */
	if (victim && event->arg.oom.has_uid)
		put_identity_as(&poller->stream, victim, event->arg.oom.uid, victim->cgroup,
				&poller->user_names);
	kill.cgroup = cgroup;
	add_with_ancestors(&cgroups, cgroup);
	sweep_idle(poller);
	look_at_all(poller, LOOK_QUICKLY, &cgroups, 0);
	put_cgroup_usage(&poller->stream, &cgroups);
	intern_free(&cgroups);
	put_census(poller, &kill);
}

void poller_fold_processes(struct poller *poller, struct kept_processes kept)
{
	__typeof__(poller->processes) old = poller->processes;
	struct model *model = poller->stream.model;
	struct map by_pid = {};

	map_for_each(entry, &model->running) {
		const struct process *process = entry->pointer;

		if (process->index < old.count)
			map_set_pointer(&by_pid, process->pid, &old.at[process->index]);
	}
	fold_ended_processes(model, kept);
	poller->processes = (__typeof__(old)){};
	map_for_each(entry, &by_pid) {
		const struct polled_process *polled = entry->pointer;

		*vec_reach(&poller->processes, model_process(model, entry->key)->index) = *polled;
	}
	map_free(&by_pid);
	vec_free(&old);
}

/* A machine's recording that has lasted may be one that is left on, and so it grows thriftier. */
static u64 scan_duty(const struct poller *poller)
{
	u64 age = time_since_start(&poller->stream.model->recording, *poller->stream.now);

	if (!poller->skips_idle)
		return DUTY;
	return min(max(DUTY, THRIFTY_DUTY * age / THRIFTY_AGE), THRIFTY_DUTY);
}

/* One slow scan may be chance, so the quicker of the last two sets the pace. */
static void scan_and_plan(struct poller *poller, u64 began)
{
	u64 idle_time = poller->residency.tools.idle_time;
	u64 took, interval = SCAN_INTERVAL;

	look_closely_at_all(poller, NOTABLE_RUN);
	took = monotonic_time() - began;
	if (idle_time)
		interval = min(interval, idle_time / SCANS_PER_IDLE_TIME);
	poller->scan_due = began + max(interval, scan_duty(poller) * min(took, poller->scan_took));
	poller->scan_allowed = began + DUTY * took;
	if (poller->skips_idle)
		poller->rss_due = poller->scan_due;
	poller->has_outgrown = false;
	poller->scan_took = took;
	poller->residency.last_round = began;
}

void poller_begin(struct poller *poller)
{
	poller->census.may_begin = true;
	if (poller->census.top)
		poller->scan_due = 0;
}

/* Whatever has moved the books may have been idle until now. */
static void take_due_census(struct poller *poller)
{
	if (!census_is_due(&poller->census, poller->stream.model))
		return;
	if (poller->skips_idle)
		poller_look_at_all(poller);
	else
		put_census(poller, NULL);
}

void poller_tick(struct poller *poller)
{
	u64 began = monotonic_time();

	oom_watch_tick(&poller->oom_watch);
	if (began >= poller->scan_due || (poller->has_outgrown && began >= poller->scan_allowed)) {
		if (began >= poller->sweep_due)
			sweep_idle(poller);
		scan_and_plan(poller, monotonic_time());
		take_due_census(poller);
	} else if (began >= poller->rss_due) {
		look_at_all(poller, LOOK_QUICKLY, NULL, 0);
		poller->rss_due = began +
				  max(poller->rss_interval, DUTY * (monotonic_time() - began));
	}
}
