// SPDX-License-Identifier: GPL-2.0-or-later
/* The records of a scan for pointers. A scan replaces the last one. */
#include "model/internal.h"

void reach_free(struct reach *reach)
{
	vec_for_each(group, &reach->groups)
		vec_free(&group->reachers);
	vec_free(&reach->groups);
	vec_for_each(holder, &reach->holders) {
		free(holder->name);
		free(holder->detail);
		vec_free(&holder->sites);
	}
	vec_free(&reach->holders);
	*reach = (struct reach){};
}

static void begin_scan(struct model *model, struct process *process, const struct mt_event *event)
{
	reach_free(&process->reach);
	process->reach = (struct reach){
		.time = max(less(event->time, event->arg.pointer_scan.age), 1),
		.is_last = event->arg.pointer_scan.is_last,
		.is_partial = event->arg.pointer_scan.is_partial,
		.bytes = event->arg.pointer_scan.bytes,
		.blocks = event->arg.pointer_scan.blocks,
		.took = event->arg.pointer_scan.took,
		.paused = event->arg.pointer_scan.paused,
		.unread = event->arg.pointer_scan.unread,
	};
	vec_for_each(index, &process->sites) {
		model->sites.at[*index].lost = 0;
		model->sites.at[*index].lost_objects = 0;
	}
	model->has_pointer_scan = true;
}

static void add_sites(struct model *model, struct process *process, struct mt_text text)
{
	const struct lost_site *entries = text.data;
	size_t i;

	for (i = 0; i < text.size / sizeof(*entries); i++) {
		struct site_key key = { process->index, entries[i].tid, entries[i].stack };
		struct site *site = site_for(model, key);

		site->lost += min(entries[i].bytes, MAX_ADDRESS);
		site->lost_objects += min(entries[i].blocks, MAX_ADDRESS);
	}
}

#define vec_from_text(vec, text)                                                                   \
	do {                                                                                       \
		size_t count_ = (text).size / sizeof(*(vec)->at);                                  \
                                                                                                   \
		if (count_)                                                                        \
			memcpy(vec_extend(vec, count_), (text).data, count_ * sizeof(*(vec)->at)); \
	} while (0)

static void add_group(struct reach *reach, const struct mt_event *event)
{
	struct lost_group group = {
		.stack = event->arg.lost_group.stack,
		.origin = event->arg.lost_group.origin,
		.bytes = min(event->arg.lost_group.bytes, MAX_ADDRESS),
		.blocks = min(event->arg.lost_group.blocks, MAX_ADDRESS),
		.has_many = event->arg.lost_group.has_many,
		.reaches_many = event->arg.lost_group.reaches_many,
	};

	vec_from_text(&group.reachers, event->text[MT_TEXT_LOST_REACHERS]);
	vec_push(&reach->groups, group);
}

/* A kind from a later release is taken for the vaguest. */
static void add_holder(struct reach *reach, const struct mt_event *event)
{
	bool is_known = event->arg.holder.kind < MT_NR_HOLDER_KINDS;
	struct holder holder = {
		.kind = is_known ? event->arg.holder.kind : MT_HOLDER_MAPPINGS,
		.sharers = event->arg.holder.sharers,
		.name = printable(event->text[MT_TEXT_HOLDER_NAME]),
		.detail = printable(event->text[MT_TEXT_HOLDER_DETAIL]),
		.bytes = min(event->arg.holder.bytes, MAX_ADDRESS),
		.blocks = min(event->arg.holder.blocks, MAX_ADDRESS),
	};

	vec_from_text(&holder.sites, event->text[MT_TEXT_SITES]);
	vec_push(&reach->holders, holder);
}

void reach_apply(struct model *model, const struct mt_event *event)
{
	struct process *process = model_process(model, event->pid);

	if (!process)
		return;
	if (event->type == MT_LOST_GROUP) {
		add_group(&process->reach, event);
	} else if (event->type == MT_HOLDER) {
		add_holder(&process->reach, event);
	} else {
		if (!event->arg.pointer_scan.continued)
			begin_scan(model, process, event);
		add_sites(model, process, event->text[MT_TEXT_SITES]);
	}
}

u64 count_unscanned(const struct model *model)
{
	u64 count = 0;

	vec_for_each(process, &model->processes)
		count += recording_finds_lost(&model->recording) && lacks_scan(*process);
	return count;
}

int lost_group_write(const struct lost_group *group, struct sink *sink, struct mt_event event)
{
	event.type = MT_LOST_GROUP;
	event.arg.lost_group.stack = group->stack;
	event.arg.lost_group.origin = group->origin;
	event.arg.lost_group.bytes = group->bytes;
	event.arg.lost_group.blocks = group->blocks;
	event.arg.lost_group.has_many = group->has_many;
	event.arg.lost_group.reaches_many = group->reaches_many;
	event.text[MT_TEXT_LOST_REACHERS] =
		(struct mt_text){ group->reachers.at, group->reachers.count * sizeof(u32) };
	return sink_put(sink, &event);
}

int holder_write(const struct holder *holder, struct sink *sink, struct mt_event event)
{
	event.type = MT_HOLDER;
	event.arg.holder.kind = holder->kind;
	event.arg.holder.bytes = holder->bytes;
	event.arg.holder.blocks = holder->blocks;
	event.arg.holder.sharers = holder->sharers;
	event.text[MT_TEXT_SITES] =
		(struct mt_text){ holder->sites.at,
				  holder->sites.count * sizeof(struct held_site) };
	event.text[MT_TEXT_HOLDER_NAME] = clipped(holder->name);
	event.text[MT_TEXT_HOLDER_DETAIL] = clipped(holder->detail);
	return sink_put(sink, &event);
}

int reach_write(const struct reach *reach, struct sink *sink, const struct mt_event *about)
{
	struct mt_event scan = *about;
	int result;

	if (!reach->time)
		return 0;
	scan.type = MT_POINTER_SCAN;
	scan.arg.pointer_scan.is_last = reach->is_last;
	scan.arg.pointer_scan.is_partial = reach->is_partial;
	scan.arg.pointer_scan.age = less(about->time, reach->time);
	scan.arg.pointer_scan.bytes = reach->bytes;
	scan.arg.pointer_scan.blocks = reach->blocks;
	scan.arg.pointer_scan.took = reach->took;
	scan.arg.pointer_scan.paused = reach->paused;
	scan.arg.pointer_scan.unread = reach->unread;
	result = sink_put(sink, &scan);
	vec_for_each(group, &reach->groups)
		result = result ?: lost_group_write(group, sink, *about);
	vec_for_each(holder, &reach->holders)
		result = result ?: holder_write(holder, sink, *about);
	return result;
}
