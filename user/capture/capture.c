// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/capture.h"
#include "base/decode.h"

/* The kernel cuts the name of a task here, whatever character that divides. */
#define TASK_NAME_BYTES 15
/* How long a call may be held back, and a file may lie unmapped, before it is let go. */
#define EXPIRY_AGE SECOND
#define SWEEP_INTERVAL SECOND
/* While no process has mapped code or ended for some sweeps, only a deletion can free a file. */
#define QUIET_SWEEPS 3
#define QUIET_SWEEP_INTERVAL (60 * SECOND)

void capture_init(struct capture *capture, struct engine *engine, struct consumer *consumer,
		  struct debug_search *search)
{
	struct code_objects *objects = &capture->stacks.maps.objects;

	*capture = (struct capture){
		.engine = engine,
		.consumer = consumer,
		.now = engine_time(engine),
		.heap_time_mask = engine->has_coarse_times ? ~(MT_COARSE_TICK - 1) : UINT64_MAX,
		.sequencer = { .consumer = consumer, .now = &capture->now },
	};
	capture->clock_offset = monotonic_time() - capture->now;
	objects->engine = engine;
	objects->definer.sink = &consumer->sink;
	objects->definer.now = &capture->now;
	objects->definer.search = search;
	engine->notices = &consumer->sink;
	engine->now = &capture->now;
}

void capture_free(struct capture *capture)
{
	stacks_free(&capture->stacks);
	vec_free(&capture->sequencer.pending);
	intern_free(&capture->annotation_names);
}

/* In a ring, an annotation has a name. In a trace it has a pool, after those of --allocator. */
mt_out_of_line void resolve_annotation(struct capture *capture, struct mt_event *event)
{
	struct mt_event definition = { .type = MT_POOL, .time = event->time };
	struct mt_text name = text_cut(event->text[MT_TEXT_NAME], MT_MAX_NAME_BYTES);
	bool added;

	event->text[MT_TEXT_NAME].size = 0;
	event->arg.item.pool = 0;
	if (event->type == MT_ARENA_RESET)
		return;
	event->arg.item.pool = capture->engine->settings->pools.names.count +
			       intern(&capture->annotation_names, name.data, name.size, &added);
	if (!added)
		return;
	definition.arg.pool.id = event->arg.item.pool;
	definition.text[MT_TEXT_NAME] = name;
	sink_put(&capture->consumer->sink, &definition);
}

mt_out_of_line void tell_of_impossible_size(struct capture *capture, u64 time)
{
	put_notice(
		&capture->consumer->sink, time, true,
		"a pool or an annotation gave a size that is larger than memory, and that call was left out");
}

/* A failed allocation may have asked for any size. */
mt_inline bool is_possible(const struct mt_event *event)
{
	return is_within_memory(event) || (is_allocation(event->type) && !event->arg.heap.address);
}

/* For an event that has a stack. Returns whether it goes on. */
mt_inline bool resolve(struct capture *capture, struct mt_event *event)
{
	event->arg.stack = stacks_resolve(&capture->stacks, event);
	if (unlikely(!is_possible(event))) {
		tell_of_impossible_size(capture, event->time);
		return false;
	}
	if (unlikely(is_annotation(event->type)))
		resolve_annotation(capture, event);
	return true;
}

/* All that the process wrote before its hold record has been handled by now. */
static void release_hold(struct capture *capture, const struct mt_event *event)
{
	u64 held_until = event->time + capture->clock_offset + MT_LONGEST_WAIT;

	if (event->arg.hold.reason == MT_HOLD_EXIT)
		capture->consumer->exiting(capture->consumer, event, held_until);
	capture->engine->ops->resume(capture->engine, event->time);
}

/* A munmap is announced before the kernel has checked its arguments. */
static bool can_be_unmapped(const struct mt_map_call *call)
{
	return (call->address | call->size) <= MAX_ADDRESS;
}

/* For an event that has no stack. Returns whether it goes on. */
static bool follow(struct capture *capture, struct mt_event *event)
{
	struct code_maps *maps = &capture->stacks.maps;

	if (names_thread(event->type) || event->type == MT_OOM)
		event->text[MT_TEXT_NAME] = text_cut(event->text[MT_TEXT_NAME], TASK_NAME_BYTES);
	if (event->type == MT_CODE || event->type == MT_EXEC || event->type == MT_EXIT)
		capture->sweeps_left = QUIET_SWEEPS;
	switch (event->type) {
	case MT_RAW_STACK:
	case MT_STACK_COPY:
		stacks_define(&capture->stacks, event);
		return false;
	case MT_PYTHON_CODE:
		python_codes_add(&maps->python, event);
		return false;
	case MT_PYTHON_STACK:
		stacks_add_python(&capture->stacks, event);
		return false;
	case MT_KERNEL_FRAME:
	case MT_KERNEL_MODULE:
		kernel_frames_add(&capture->stacks.kernel, event);
		return false;
	case MT_KERNEL_ALLOC:
		return stacks_join_kernel(&capture->stacks, event);
	case MT_UNMAPPING:
		return can_be_unmapped(&event->arg.map);
	case MT_HOLD:
		release_hold(capture, event);
		return false;
	case MT_CODE:
		code_maps_add(maps, event);
		return true;
	case MT_FORK:
		code_maps_inherit(maps, event->pid, event->arg.fork.parent);
		return true;
	case MT_EXEC:
		if (capture->engine->writes_exec_before_code)
			code_maps_remove(maps, event->pid);
		return true;
	case MT_EXIT:
		code_maps_remove(maps, event->pid);
		return true;
	case MT_LOST:
		/* The batches have every loss, also those that no ring had room to tell. */
		return false;
	default:
		return true;
	}
}

mt_inline void advance_to(struct capture *capture, struct mt_event *event, u64 time)
{
	capture->now = max(capture->now, time);
	event->time = capture->now;
}

mt_out_of_line void take_other(struct capture *capture, struct mt_event *event, u64 time)
{
	advance_to(capture, event, time);
	if (has_stack(event->type) ? resolve(capture, event) : follow(capture, event))
		sequencer_put(&capture->sequencer, event);
}

/* @time takes the place of the event's own. */
mt_inline void take_event(struct capture *capture, struct mt_event *event, u64 time)
{
	if (unlikely(!is_heap_call(event->type))) {
		take_other(capture, event, time);
		return;
	}
	advance_to(capture, event, time & capture->heap_time_mask);
	capture->stacks.maps.objects.has_seen_call = true;
	if (event->type == MT_FREE || resolve(capture, event))
		sequencer_put(&capture->sequencer, event);
}

void capture_take_event(struct capture *capture, struct mt_event *event)
{
	take_event(capture, event, event->time);
}

/* The kernel's accounts know a block, or a range to unmap, by its address without a tag. */
mt_inline void drop_tags(struct mt_event *event)
{
	if ((is_heap_call(event->type) || event->type == MT_RELEASING) && !event->arg.heap.pool) {
		event->arg.heap.address = mt_untagged(event->arg.heap.address);
		event->arg.heap.old = mt_untagged(event->arg.heap.old);
	} else if (event->type == MT_MUNMAP || event->type == MT_UNMAPPING) {
		event->arg.map.address = mt_untagged(event->arg.map.address);
	} else if (event->type == MT_MREMAP) {
		event->arg.map.old = mt_untagged(event->arg.map.old);
	}
}

/* Decode up to LOOK_AHEAD events and return their number. @next moves past their records. */
static size_t decode_records(struct capture *capture, const u64 **next, const u64 *end,
			     struct mt_event *events)
{
	struct mt_event *event = events;
	const u64 *record = *next;

	while (record < end && event < events + LOOK_AHEAD) {
		size_t words = fxt_words(*record);
		enum decoded decoded = DECODED_EVENT;

		/* A writer can change a record between the drain thread's check and its copy. */
		if (unlikely(!fxt_fits(record, end))) {
			capture->nr_refused++;
			record = end;
			break;
		}
		__builtin_prefetch(record + PREFETCH_WORDS);
		if (unlikely(!decode_usual(record, NULL, event)))
			decoded = decode_record(record, NULL, event);
		if (likely(decoded == DECODED_EVENT))
			drop_tags(event++);
		else if (decoded != DECODED_NEWER)
			capture->nr_refused++;
		record += words;
	}
	*next = record;
	return event - events;
}

/* A few at a time, so that the consumer can prefetch what they will need. Returns the next. */
static const u64 *take_records(struct capture *capture, const struct batch *batch,
			       const u64 *record, const u64 *end)
{
	struct engine *engine = capture->engine;
	struct mt_event *event, events[LOOK_AHEAD];
	size_t count = decode_records(capture, &record, end, events);

	count = engine->ops->filter(engine, events, count, &capture->nr_refused);
	capture->consumer->expect(capture->consumer, events, count);
	/* A time after the drain is a stray write's, and every later event would get it too. */
	for (event = events; event < events + count; event++)
		take_event(capture, event, min(event->time, batch->drained_at));
	return record;
}

static void put_untold_losses(struct capture *capture, const struct batch *batch)
{
	struct mt_event event = { .type = MT_LOST, .time = capture->now };
	bool any = false;
	int i;

	for (i = 0; i < MT_NR_LOSSES; i++) {
		u64 lost = batch->lost[i];

		if (i == MT_LOSS_OTHER)
			lost += capture->nr_refused;
		if (lost <= capture->losses_told[i])
			continue;
		event.arg.lost[i] = lost - capture->losses_told[i];
		capture->losses_told[i] = lost;
		any = true;
	}
	if (any)
		sequencer_put(&capture->sequencer, &event);
}

/* The first record from @record on that is later than the alarm, or else the batch's end. */
static const u64 *find_alarm(const struct capture *capture, const struct batch *batch,
			     const u64 *record)
{
	const u64 *end = batch->words + batch->count;

	if (likely(!capture->alarm) || batch->drained_at <= capture->alarm)
		return end;
	for (; record < end && fxt_fits(record, end); record += fxt_words(*record))
		if (fxt_words(*record) > 1 && mt_record_time(record) > capture->alarm)
			return record;
	return end;
}

void capture_take_batch(struct capture *capture, const struct batch *batch)
{
	const u64 *record = batch->words, *end = batch->words + batch->count;

	capture->stacks.maps.batch++;
	while (record < end) {
		const u64 *stop = find_alarm(capture, batch, record);

		while (record < stop)
			record = take_records(capture, batch, record, stop);
		if (stop < end)
			capture->consumer->alarm(capture->consumer);
	}
	capture->now = max(capture->now, batch->until);
	put_untold_losses(capture, batch);
	while (capture->alarm && (capture->alarm < batch->until || batch->last))
		capture->consumer->alarm(capture->consumer);
	if (!batch->last)
		return;
	sequencer_flush(&capture->sequencer, UINT64_MAX);
	code_maps_finish(&capture->stacks.maps);
}

void capture_expire(struct capture *capture, u64 until)
{
	if (until <= EXPIRY_AGE)
		return;
	sequencer_flush(&capture->sequencer, until - EXPIRY_AGE);
	if (until <=
	    capture->swept_at + (capture->sweeps_left ? SWEEP_INTERVAL : QUIET_SWEEP_INTERVAL))
		return;
	code_maps_sweep(&capture->stacks.maps, until - EXPIRY_AGE);
	capture->swept_at = until;
	capture->sweeps_left = less(capture->sweeps_left, 1);
}
