// SPDX-License-Identifier: GPL-2.0-or-later
/* Giving an event the job's ids, pids and times. Equal definitions get one id, so ranks share stacks. */
#include "formats/job/internal.h"

typedef VEC(u8) byte_list;

static u32 job_id(const struct member *member, enum mt_type type, u64 id)
{
	return id < member->ids[type].count ? member->ids[type].at[id] : 0;
}

/* A main thread has its process's pid. */
static u32 job_tid(const struct member *member, u32 tid)
{
	return tid == member->next.pid ? map_get(&member->pids, tid) : tid;
}

/* Point @text at a copy that may be changed, and return that. */
static void *own_text(struct job *job, struct mt_text *text)
{
	if (text->size)
		memcpy(job->scratch, text->data, text->size);
	text->data = job->scratch;
	return job->scratch;
}

static void renumber_location(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_LOCATION_LINES];
	struct source_line *lines = own_text(member->job, text);
	size_t i;

	event->arg.location.object = job_id(member, MT_OBJECT, event->arg.location.object);
	for (i = 0; i < text->size / sizeof(*lines); i++)
		lines[i].function = job_id(member, MT_FUNCTION, lines[i].function);
}

static void renumber_stack(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_STACK_LOCATIONS];
	u32 *locations = own_text(member->job, text);
	size_t i;

	for (i = 0; i < text->size / sizeof(*locations); i++)
		locations[i] = job_id(member, MT_LOCATION, locations[i]);
}

/* By all that it has but its id, which is its first argument. */
static u32 intern_definition(struct job *job, const struct mt_event *event, bool *is_new)
{
	const struct mt_layout *layout = &mt_layouts[event->type];
	byte_list key = {};
	unsigned int i;
	u32 id;

	vec_append(&key, &event->arg.word[1], (layout->nr_args - 1) * sizeof(u64));
	for (i = 0; i < layout->nr_texts; i++) {
		vec_append(&key, &event->text[i].size, sizeof(event->text[i].size));
		vec_append(&key, event->text[i].data, event->text[i].size);
	}
	id = intern(&job->definitions[event->type], key.at, key.count, is_new);
	vec_free(&key);
	return id;
}

static int forward_definition(struct member *member, struct mt_event *event)
{
	bool is_new;
	u32 id;

	if (event->type == MT_LOCATION)
		renumber_location(member, event);
	else if (event->type == MT_STACK)
		renumber_stack(member, event);
	id = intern_definition(member->job, event, &is_new);
	if (id > MAX_DEFINITIONS)
		return fail(
			"the traces together are over the limit of 16,777,216 definitions of a kind");
	*vec_reach(&member->ids[event->type], event->arg.word[0]) = id;
	event->arg.word[0] = id;
	return is_new ? sink_put(member->job->sink, event) : 0;
}

/* Each item of every list of sites begins with a tid and a stack, as struct saved_site_key does. */
static void renumber_sites(struct member *member, struct mt_event *event, size_t item_size)
{
	struct mt_text *text = &event->text[MT_TEXT_SITES];
	u8 *items = own_text(member->job, text);
	size_t at;

	for (at = 0; at + item_size <= text->size; at += item_size) {
		struct saved_site_key *key = (void *)&items[at];

		key->tid = job_tid(member, key->tid);
		key->stack = job_id(member, MT_STACK, key->stack);
		if (event->type == MT_SAVED_SITES)
			key->pool = job_id(member, MT_POOL, key->pool);
	}
}

static void renumber_levels(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_SITES];
	struct site_change *changes = own_text(member->job, text);
	size_t i;

	for (i = 0; i < text->size / sizeof(*changes); i++) {
		changes[i].stack = job_id(member, MT_STACK, changes[i].stack);
		changes[i].pool = job_id(member, MT_POOL, changes[i].pool);
	}
}

static void renumber_kernel_levels(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_SITES];
	struct kernel_level *levels = own_text(member->job, text);
	size_t i;

	for (i = 0; i < text->size / sizeof(*levels); i++)
		levels[i].stack = job_id(member, MT_STACK, levels[i].stack);
}

static void renumber_lost_group(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_LOST_REACHERS];
	u32 *stacks = own_text(member->job, text);
	size_t i;

	event->arg.lost_group.stack = job_id(member, MT_STACK, event->arg.lost_group.stack);
	event->arg.lost_group.origin = job_id(member, MT_STACK, event->arg.lost_group.origin);
	for (i = 0; i < text->size / sizeof(*stacks); i++)
		stacks[i] = job_id(member, MT_STACK, stacks[i]);
}

static void renumber_holder(struct member *member, struct mt_event *event)
{
	struct mt_text *text = &event->text[MT_TEXT_SITES];
	struct held_site *sites = own_text(member->job, text);
	size_t i;

	for (i = 0; i < text->size / sizeof(*sites); i++) {
		sites[i].stack = job_id(member, MT_STACK, sites[i].stack);
		sites[i].from = job_id(member, MT_STACK, sites[i].from);
	}
}

/* A time of 0 is none. */
static void move_time(const struct member *member, u64 *time)
{
	if (*time)
		*time = job_time(member, *time);
}

static void renumber_peaks(const struct member *member, union mt_args *arg)
{
	arg->saved_peaks.stack = job_id(member, MT_STACK, arg->saved_peaks.stack);
	move_time(member, &arg->saved_peaks.peak_time);
	move_time(member, &arg->saved_peaks.seen_from);
	move_time(member, &arg->saved_peaks.seen_until);
}

/* A checkpoint repeats its totals, and only the first is to be added. Returns whether it goes on. */
static bool add_saved_totals(struct member *member, struct mt_event *event)
{
	static const char note[] =
		"where events were not kept, the peak heap is the sum of each trace's own peak, and so may be too high";
	bool is_repeat = member->has_checkpoint && !event->arg.saved_totals.adds;

	member->has_checkpoint = true;
	event->arg.saved_totals.adds = true;
	event->arg.saved_totals.peak_time = job_time(member, event->arg.saved_totals.peak_time);
	vec_push(&member->job->notices, (struct held_notice){ .text = format("%s", note) });
	return !is_repeat;
}

static void renumber_call(const struct member *member, union mt_args *arg, enum mt_type type)
{
	arg->stack = job_id(member, MT_STACK, arg->stack);
	if (is_heap_call(type))
		arg->heap.pool = job_id(member, MT_POOL, arg->heap.pool);
	else if (is_annotation(type))
		arg->item.pool = job_id(member, MT_POOL, arg->item.pool);
}

/* Returns whether it goes on. */
static bool renumber_stackless(struct member *member, struct mt_event *event)
{
	union mt_args *arg = &event->arg;

	switch (event->type) {
	case MT_FORK:
	case MT_ATTACH:
		arg->fork.parent = map_get(&member->pids, arg->fork.parent) ?: arg->fork.parent;
		return true;
	case MT_RESIDENT:
		renumber_sites(member, event, sizeof(struct resident_site));
		return true;
	case MT_PAGED:
		renumber_sites(member, event, sizeof(struct paged_site));
		return true;
	case MT_POINTER_SCAN:
		renumber_sites(member, event, sizeof(struct lost_site));
		return true;
	case MT_LOST_GROUP:
		renumber_lost_group(member, event);
		return true;
	case MT_HOLDER:
		renumber_holder(member, event);
		return true;
	case MT_SAVED_SITES:
		renumber_sites(member, event, arg->saved_sites.words_each * sizeof(u64));
		return true;
	case MT_SAVED_POOL:
		arg->saved_pool.id = job_id(member, MT_POOL, arg->saved_pool.id);
		return true;
	case MT_SAVED_PROCESS:
		arg->saved_process.started = job_time(member, arg->saved_process.started);
		arg->saved_process.ended = job_time(member, arg->saved_process.ended);
		return true;
	case MT_SAVED_TOTALS:
		return add_saved_totals(member, event);
	case MT_LEVELS:
		renumber_levels(member, event);
		return true;
	case MT_KERNEL_LEVELS:
		renumber_kernel_levels(member, event);
		return true;
	case MT_SAVED_PEAKS:
		renumber_peaks(member, arg);
		return true;
	case MT_SAVED_READING:
		move_time(member, &arg->saved_reading.time);
		return true;
	case MT_RENAME:
		arg->function.id = job_id(member, MT_FUNCTION, arg->function.id);
		return true;
	case MT_CODE:
		arg->code.object = job_id(member, MT_OBJECT, arg->code.object);
		return true;
	case MT_BREAKDOWN:
	case MT_BOOKS:
	case MT_MANAGED:
		/* With no pid, they are of one trace's processes together, and not of the job's. */
		return event->pid != 0;
	case MT_GROUP:
	case MT_OWNER:
	case MT_CENSUS:
		return !member->job->has_several_hosts;
	default:
		return event->type != MT_END;
	}
}

static int admit_process(struct member *member, u32 pid)
{
	struct job *job = member->job;
	u32 given = pid;

	while (map_get(&job->taken_pids, given))
		given = max(given + 1, FIRST_SPARE_PID + job->own_pids->count);
	if (given != pid && given > LAST_SPARE_PID)
		return fail(
			"the traces are over the limit of 5,000,000 processes whose pids clash");
	if (given != pid)
		map_set(job->own_pids, given, pid);
	map_set(&job->taken_pids, given, true);
	map_set(&member->pids, pid, given);
	return 0;
}

/* @event may have begun a process. */
static int put_origin(const struct member *member, const struct mt_event *event)
{
	struct mt_event origin = { MT_ORIGIN, event->pid, event->pid, event->time };

	if (event->pid == member->next.pid && !member->job->has_several_hosts)
		return 0;
	if (event->pid != member->next.pid)
		origin.arg.origin.pid = member->next.pid;
	origin.text[MT_TEXT_ORIGIN_HOST] = clipped(member->host);
	return sink_put(member->job->sink, &origin);
}

int job_forward(struct member *member)
{
	struct mt_event event = member->next;
	bool is_new = event.pid && !map_get(&member->pids, event.pid);
	bool begins = event.type == MT_FORK || event.type == MT_EXEC || event.type == MT_ATTACH;

	if (is_new && admit_process(member, event.pid))
		return -1;
	event.time = job_time(member, event.time);
	event.pid = map_get(&member->pids, event.pid);
	event.tid = job_tid(member, event.tid);
	member->job->now = event.time;
	if (has_stack(event.type))
		renumber_call(member, &event.arg, event.type);
	else if (is_definition(event.type))
		return forward_definition(member, &event);
	else if (!renumber_stackless(member, &event))
		return 0;
	if (sink_put(member->job->sink, &event))
		return -1;
	return is_new || begins ? put_origin(member, &event) : 0;
}

int job_take_leave(const struct member *member)
{
	struct mt_event event = { .type = MT_ORIGIN,
				  .time = member->job->now,
				  .arg.origin.is_last = true };

	map_for_each(entry, &member->pids) {
		event.pid = entry->value;
		event.tid = entry->value;
		if (sink_put(member->job->sink, &event))
			return -1;
	}
	return 0;
}
