// SPDX-License-Identifier: GPL-2.0-or-later
/* From the rings' records to the trace's events. */
#include "base/decode.h"
#include "recorder/internal.h"

#include <sys/ioctl.h>

#define LOOK_AHEAD 16

void capture_put(struct capture *capture, const struct mt_event *event)
{
	sink_put(&capture->model->sink, event);
	if (likely(capture->next) && unlikely(sink_put(capture->next, event))) {
		capture->failed = true;
		capture->next = NULL;
	}
}

int capture_put_settled(struct sink *sink, const struct mt_event *event)
{
	struct capture *capture = container_of(sink, struct capture, settled);
	const struct process *process;

	if (unlikely(event->type == MT_EXIT || event->type == MT_EXEC)) {
		process = model_process(capture->model, event->pid);
		if (process)
			watcher_forget(&capture->watcher, process);
	}
	capture_put(capture, event);
	if (likely(has_stack(event->type))) {
		capture->events++;
		capture->overhead.cpu_time += event->type == MT_CPU ? capture->options->cpu_period :
								      0;
		watcher_changed(&capture->watcher, model_process(capture->model, event->pid));
	}
	return 0;
}

/*
 * Who frees matters only if the free is wrong, and so the trace keeps it only
 * then. Returns false for a free that is none of the program's business.
 */
static bool resolve_free(struct capture *capture, struct mt_event *event)
{
	u64 caller = event->arg.heap.caller;

	event->arg.heap.caller = 0;
	if (likely(model_knows_block(capture->model, event)) ||
	    settle_holds(&capture->settler, event))
		return true;
	if (capture->options->sample_bytes ||
	    code_is_allocator(&capture->stacks.maps, event->pid, caller))
		return false;
	if (!model_process(capture->model, event->pid)->space->has_older_blocks ||
	    model_recently_freed(capture->model, event))
		event->arg.stack = stacks_of_caller(&capture->stacks, event->pid, caller);
	return true;
}

/* In a ring, an annotation has a name; in the trace, a pool. */
static void resolve_name(struct capture *capture, struct mt_event *event)
{
	struct mt_event pool = { .type = MT_POOL, .time = event->time, .text = { event->text[0] } };
	bool added;

	event->text[0].size = event->arg.item.pool = 0;
	if (event->type == MT_ARENA_RESET)
		return;
	event->arg.item.pool = pool.arg.pool.id =
		capture->options->pools.names.count +
		intern(&capture->item_names, pool.text[0].data, pool.text[0].size, &added);
	if (added)
		capture_put(capture, &pool);
}

static void release_hold(struct capture *capture, const struct mt_event *event)
{
	struct process *process = model_process(capture->model, event->pid);

	if (event->arg.hold.reason >= MT_HOLD_EXPECTED) {
		arrivals_note(&capture->arrivals, event);
		return;
	}
	if (event->arg.hold.reason == MT_HOLD_EXIT && process)
		watcher_look(&capture->watcher, process);
	if (capture->options->preload)
		channel_resume(&capture->channel, event->time);
	else
		ioctl(capture->device.fd, MT_IOC_RESUME, &event->time);
}

void capture_take_event(struct capture *capture, struct mt_event *event)
{
	if (likely(is_heap_call(event->type)))
		event->time &= capture->time_mask;
	event->time = capture->now = max(capture->now, event->time);
	if (event->type == MT_FREE) {
		if (!resolve_free(capture, event))
			return;
	} else if (likely(has_stack(event->type))) {
		/* A sample from within the exec with which a process joins the recording. */
		if (unlikely(event->type == MT_CPU || event->type == MT_FAULT) &&
		    !model_process(capture->model, event->pid))
			return;
		event->arg.stack = stacks_resolve(&capture->stacks, event);
		if (unlikely(!is_within_memory(event)) &&
		    (event->type > MT_FREE || event->arg.heap.address)) {
			put_notice(
				&capture->settled, event->time, true,
				"a pool or an annotation gave a size that is larger than memory, and that call was left out");
			return;
		}
		if (unlikely(is_annotation(event->type)))
			resolve_name(capture, event);
	} else if (event->type == MT_RAW_STACK || event->type == MT_STACK_COPY) {
		stacks_define(&capture->stacks, event);
		return;
	} else if (event->type == MT_HOLD) {
		release_hold(capture, event);
		return;
	} else if (event->type == MT_OOM) {
		watcher_witness(&capture->watcher);
	} else if (event->type == MT_CODE || event->type == MT_FORK || event->type == MT_EXIT ||
		   (event->type == MT_EXEC && capture->device.fd < 0)) {
		code_maps_update(&capture->stacks.maps, event);
	}
	settle(&capture->settler, event);
}

/* What the rings had no room to tell, and what the kernel counts for itself. */
static void put_untold_losses(struct capture *capture, const u64 *lost)
{
	struct mt_event event = { .type = MT_LOST, .time = capture->now };
	u64 any = 0;
	int i;

	for (i = 0; i < MT_NR_LOSSES; i++) {
		event.arg.lost[i] = lost[i] - min(lost[i], capture->model->recording.lost[i]);
		any |= event.arg.lost[i];
	}
	if (any)
		capture_put(capture, &event);
}

/* The channel's rings lie in the traced processes' memory, where anything may overwrite them. */
static bool is_believable(struct capture *capture, const struct mt_event *event)
{
	if (unlikely(!channel_allows(&capture->channel, event))) {
		capture->channel.refused++;
		return false;
	}
	/* Other threads may write on for a moment after one has told of the exit. */
	return !has_stack(event->type) || model_process(capture->model, event->pid);
}

/* A few at a time, so that their blocks are on the way from memory before they are needed. */
static const u64 *take_records(struct capture *capture, const u64 *record, const u64 *end)
{
	struct mt_event events[LOOK_AHEAD];
	size_t i, count = 0;

	for (; record < end && count < LOOK_AHEAD; record += fxt_words(*record)) {
		if (unlikely(fxt_words(*record) - 1 >= (size_t)(end - record))) {
			capture->channel.refused++;
			record = end;
			break;
		}
		if (likely(decode_record(record, NULL, &events[count]) == DECODED_EVENT))
			model_prefetch(capture->model, &events[count++]);
	}
	for (i = 0; i < count; i++)
		if (!capture->options->preload || likely(is_believable(capture, &events[i])))
			capture_take_event(capture, &events[i]);
	return record;
}

/* Returns the time up to which all is handled, or 0 if that is not known. */
u64 capture_take_batch(struct capture *capture, bool *last)
{
	struct batch *batch = drain_next(&capture->drain);
	const u64 *record = batch->words, *end = batch->words + batch->count;
	u64 until = batch->until;

	while (record < end)
		record = take_records(capture, record, end);
	capture->now = max(capture->now, until);
	*last = batch->last;
	batch->lost[MT_LOSS_OTHER] += capture->channel.refused;
	if (*last || capture->device.fd < 0)
		put_untold_losses(capture, batch->lost);
	drain_release(&capture->drain, batch);
	return until;
}
