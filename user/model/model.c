// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/internal.h"

u32 site_lookup(struct model *model, struct site_key key)
{
	bool added;
	u32 index = intern(&model->site_keys, &key, sizeof(key), &added) - 1;

	if (added) {
		vec_push(&model->sites,
			 (struct site){ .key = key, .peak_epoch = model->peak_epoch });
		vec_push(&model->processes.at[key.process]->sites, index);
	}
	model->recent_sites.at[key.stack] = index + 1;
	return index;
}

const char *model_label(struct model *model, struct mt_text text)
{
	char **label =
		vec_reach(&model->labels,
			  intern(&model->label_ids, text.size ? text.data : "", text.size, NULL));

	return *label = *label ?: printable(text);
}

mt_out_of_line void count_sample(struct model *model, const struct mt_event *event)
{
	struct site_key key = { process_of(model, event)->index, event->tid, event->arg.stack, 0 };
	u32 index = site_index(model, key);

	if (event->type == MT_CPU)
		model->sites.at[index].samples++;
	else
		model->sites.at[index].faults++;
}

static void start_recording(struct recording *recording, const struct mt_event *event)
{
	recording->started = event->time;
	recording->wall_time = event->arg.trace.wall_time;
	recording->flags = event->arg.trace.flags;
	recording->cpu_period = event->arg.trace.cpu_period;
	recording->fault_period = event->arg.trace.fault_period;
	recording->sample_bytes = event->arg.trace.sample_bytes;
	recording->idle_time = event->arg.trace.idle_time;
	recording->host = printable(event->text[0]);
	recording->kernel = printable(event->text[1]);
	recording->command = printable(event->text[2]);
}

#define MAX_NOTICES 100

static void add_notice(struct recording *recording, const struct mt_event *event)
{
	struct notice notice = { printable(event->text[0]), event->arg.notice.incomplete };
	bool superfluous = false;

	vec_for_each(other, &recording->notices)
		if (other->incomplete >= notice.incomplete)
			superfluous |= recording->notices.count >= MAX_NOTICES ||
				       !strcmp(other->text, notice.text);
	if (superfluous)
		free(notice.text);
	else
		vec_push(&recording->notices, notice);
}

mt_out_of_line void apply_rare(struct model *model, const struct mt_event *event)
{
	unsigned int i;

	if (is_definition(event->type)) {
		catalog_define(&model->catalog, event);
		vec_reach(&model->recent_sites, model->catalog.stacks.count);
		vec_reach(&model->pools, model->catalog.pools.count - 1);
	} else if (is_annotation(event->type)) {
		items_apply(model, event);
	} else if (event->type == MT_TRACE) {
		start_recording(&model->recording, event);
	} else if (event->type == MT_NOTICE) {
		add_notice(&model->recording, event);
	} else if (event->type == MT_LOST) {
		for (i = 0; i < MT_NR_LOSSES; i++)
			model->recording.lost[i] += event->arg.lost[i];
	} else if (event->type == MT_RESIDENT) {
		heap_set_resident(model, event);
	} else if (event->type == MT_OOM || event->type == MT_GROUP) {
		machine_apply(model, event);
	} else if (event->type >= MT_SAVED_TOTALS && event->type <= MT_SAVED_PROCESS) {
		restore_apply(model, event);
	} else {
		processes_apply(model, event);
	}
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct model *model = container_of(sink, struct model, sink);

	model->recording.ended = event->time;
	if (likely(is_heap_call(event->type)))
		heap_apply(model, event);
	else if (is_mapping_call(event->type))
		mappings_apply(model, event);
	else if (event->type == MT_CPU || event->type == MT_FAULT)
		count_sample(model, event);
	else
		apply_rare(model, event);
	return 0;
}

struct model *model_create(void)
{
	struct model *model = zalloc(sizeof(*model));

	model->sink.put = put;
	catalog_init(&model->catalog);
	vec_add(&model->recent_sites);
	return model;
}

void model_free(struct model *model)
{
	struct recording *recording = &model->recording;

	processes_free(model);
	catalog_free(&model->catalog);
	vec_free(&model->sites);
	vec_free(&model->pools);
	map_free(&model->ended_sizes);
	vec_free(&model->kills);
	vec_free(&model->groups);
	vec_for_each(label, &model->labels)
		free(*label);
	vec_free(&model->labels);
	intern_free(&model->label_ids);
	vec_free(&model->recent_sites);
	intern_free(&model->site_keys);
	vec_for_each(notice, &recording->notices)
		free(notice->text);
	vec_free(&recording->notices);
	free(recording->host);
	free(recording->kernel);
	free(recording->command);
	free(model);
}
