// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/selection.h"
#include "model/checkpoint.h"

static u32 own_pid(const struct selection *selection, u32 pid)
{
	return map_get(selection->own_pids, pid) ?: pid;
}

static bool is_given(struct moment moment)
{
	return moment.kind != MOMENT_NONE;
}

static bool needs_wall_time(struct moment moment)
{
	return moment.kind == TIME_OF_DAY || moment.kind == DATE_AND_TIME;
}

/* Pass the event on, with its time moved into the period. */
static int put_within_period(struct selection *selection, struct mt_event event)
{
	event.time = min(max(event.time, selection->first), selection->last);
	return sink_put(selection->next, &event);
}

static int resolve_period(struct selection *selection, const struct span *span)
{
	struct moment from = selection->from, until = selection->until;

	if (!span->wall_time && (needs_wall_time(from) || needs_wall_time(until)))
		return fail(
			"the trace does not know the time of day; count from its start, as in --from 90s");
	selection->first = is_given(from) ? resolve_moment(from, span) : span->started;
	selection->last = is_given(until) ? resolve_moment(until, span) : UINT64_MAX;
	if (selection->last <= selection->first)
		return fail("--until is not after %s",
			    is_given(from) ? "--from" : "the trace's start");
	selection->cuts_start = selection->first != span->started;
	return 0;
}

static int put_trace_record(struct selection *selection, struct mt_event event)
{
	struct span span = {
		.started = event.time,
		.ended = selection->trace_end,
		.wall_time = event.arg.trace.wall_time,
	};
	bool lacks_events = event.arg.trace.flags & MT_TRACE_NO_EVENTS;
	bool finds_lost = event.arg.trace.flags & MT_TRACE_FINDS_LOST;

	if (lacks_events && (is_given(selection->from) || is_given(selection->until)))
		return fail(
			"--from and --until need events, and a trace from --no-events has none; \"fxtread report --html\" shows its timeline, or record without that option");
	if (resolve_period(selection, &span))
		return -1;
	if (span.wall_time)
		event.arg.trace.wall_time += selection->first - span.started;
	if (selection->cuts_start)
		event.arg.trace.flags &= ~(u64)MT_TRACE_FINDS_LOST;
	if (put_within_period(selection, event))
		return -1;
	if (!selection->cuts_start)
		return 0;
	if (finds_lost &&
	    put_notice(
		    selection->next, selection->first, false,
		    "lost blocks and holders are left out, since a scan does not tell their age"))
		return -1;
	return put_notice(
		selection->next, selection->first, false,
		"this is the later part of a recording: blocks and mappings from before it are not counted");
}

/* The processes that are running appear as if they had been attached to. */
static int begin_period(struct selection *selection)
{
	selection->has_begun = true;
	vec_for_each(entry, &selection->earlier->processes) {
		const struct process *process = *entry;

		if (process->state != PROCESS_RUNNING)
			continue;
		map_set(&selection->seen, own_pid(selection, process->pid), true);
		if (introduce_process(process, selection->next, selection->first))
			return -1;
	}
	return 0;
}

/* A checkpoint stands for all the events before it, so no period can begin or end among them. */
static bool would_divide_checkpoint(const struct selection *selection, u64 checkpoint_time)
{
	if (selection->cuts_start && selection->first <= checkpoint_time)
		return true;
	return selection->last < checkpoint_time;
}

static bool applies_to_period(const struct selection *selection, const struct mt_event *event)
{
	if (is_definition(event->type))
		return event->time <= selection->last;
	/* A loss is reported late, so one from outside the period may belong to it. */
	return event->type == MT_LOST || event->type == MT_NOTICE || event->type == MT_END;
}

static int put_before_period(struct selection *selection, const struct mt_event *event)
{
	if (!describes_process(event->type))
		return 0;
	return sink_put(&selection->earlier->sink, event);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct selection *selection = container_of(sink, struct selection, sink);

	if (event->type == MT_TRACE)
		return put_trace_record(selection, *event);
	if (event->type == MT_SAVED_TOTALS && would_divide_checkpoint(selection, event->time))
		return fail(
			"the events of that time were not kept; \"fxtread report\" says how many of the last ones were");
	if (!selection->has_begun && event->time >= selection->first && begin_period(selection))
		return -1;
	if (applies_to_period(selection, event))
		return put_within_period(selection, *event);
	if (event->time > selection->last ||
	    (selection->cuts_start && is_reach_record(event->type)))
		return 0;
	if (!selection->has_begun)
		return put_before_period(selection, event);
	if (selection->pids.count)
		map_set(&selection->seen, own_pid(selection, event->pid), true);
	return sink_put(selection->next, event);
}

void selection_init(struct selection *selection, struct sink *next)
{
	selection->sink.put = put;
	selection->next = next;
	selection->earlier = model_create();
}

int selection_check(const struct selection *selection, const char *name)
{
	bool has_period = is_given(selection->from) || is_given(selection->until);

	if (!selection->has_begun)
		return fail("%s ends before --from; \"fxtread report\" shows when it ran", name);
	vec_for_each(pid, &selection->pids)
		if (!map_get(&selection->seen, *pid))
			return fail(
				"%s has no process %u%s; \"fxtread report\" lists its processes",
				name, *pid, has_period ? " at that time" : "");
	return 0;
}

void selection_free(struct selection *selection)
{
	model_free(selection->earlier);
	map_free(&selection->seen);
}
