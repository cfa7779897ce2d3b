// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/selection.h"
#include "model/checkpoint.h"

static bool is_chosen(const struct selection *selection, u32 pid)
{
	vec_for_each(chosen, &selection->pids)
		if (*chosen == pid)
			return true;
	return !selection->pids.count || !pid;
}

static int put_at(struct selection *selection, struct mt_event event)
{
	event.time = min(max(event.time, selection->first), selection->last);
	return sink_put(selection->next, &event);
}

static int start(struct selection *selection, struct mt_event event)
{
	struct span span = { event.time, selection->ended, event.arg.trace.wall_time };

	if (!span.wall_time &&
	    (selection->from.kind >= TIME_OF_DAY || selection->until.kind >= TIME_OF_DAY))
		return fail(
			"the trace does not know the time of day; count from its start, as in --from 90s");
	selection->first = selection->from.kind ? resolve_moment(selection->from, &span) :
						  event.time;
	selection->last = selection->until.kind ? resolve_moment(selection->until, &span) :
						  UINT64_MAX;
	if (selection->last <= selection->first)
		return fail("--until is not after %s",
			    selection->from.kind ? "--from" : "the trace's start");
	selection->cuts_start = selection->first != event.time;
	if (span.wall_time)
		event.arg.trace.wall_time += selection->first - event.time;
	if (put_at(selection, event))
		return -1;
	return !selection->cuts_start ?
		       0 :
		       put_notice(
			       selection->next, selection->first, false,
			       "this is the later part of a recording: blocks and mappings from before it are not counted");
}

static int begin(struct selection *selection)
{
	selection->began = true;
	vec_for_each(process, &selection->earlier->processes) {
		if ((*process)->state != PROCESS_RUNNING)
			continue;
		map_set(&selection->seen, (*process)->pid, 1);
		if (introduce_process(*process, selection->next, selection->first))
			return -1;
	}
	return 0;
}

/* A loss is told late, so one from outside the stretch may belong to it. */
static bool is_timeless(enum mt_type type)
{
	return type == MT_LOST || type == MT_NOTICE || type == MT_END;
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct selection *selection = container_of(sink, struct selection, sink);

	if (event->type == MT_TRACE)
		return start(selection, *event);
	if (event->type == MT_SAVED_TOTALS &&
	    ((selection->cuts_start && event->time >= selection->first) ||
	     event->time > selection->last))
		return fail(
			"the events of that time were not kept; \"fxtread report\" says how many of the last ones were");
	if (!selection->began && event->time >= selection->first && begin(selection))
		return -1;
	if (is_timeless(event->type) ||
	    (is_definition(event->type) && event->time <= selection->last))
		return put_at(selection, *event);
	if (event->time > selection->last || !is_chosen(selection, event->pid))
		return 0;
	if (!selection->began)
		return describes_process(event->type) ? sink_put(&selection->earlier->sink, event) :
							0;
	if (selection->pids.count)
		map_set(&selection->seen, event->pid, 1);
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
	if (!selection->began)
		return fail("%s ends before --from; \"fxtread report\" shows when it ran", name);
	vec_for_each(pid, &selection->pids)
		if (!map_get(&selection->seen, *pid))
			return fail(
				"%s has no process %u%s; \"fxtread report\" lists its processes",
				name, *pid,
				selection->from.kind || selection->until.kind ? " at that time" :
										"");
	return 0;
}

void selection_free(struct selection *selection)
{
	model_free(selection->earlier);
	map_free(&selection->seen);
}
