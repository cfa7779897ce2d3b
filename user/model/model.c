// SPDX-License-Identifier: GPL-2.0-or-later
/* Handing each event to the file that adds it up. */
#include "model/internal.h"

const char *model_string(struct model *model, struct mt_text text)
{
	u32 id = intern(&model->string_ids, text.size ? text.data : "", text.size, NULL);
	char **string = vec_reach(&model->strings, id);

	if (!*string)
		*string = printable(text);
	return *string;
}

static void free_strings(struct intern *ids, string_list *strings)
{
	intern_free(ids);
	vec_for_each(string, strings)
		free(*string);
	vec_free(strings);
}

static void keep_string(struct model *model, const char **string)
{
	*string = model_string(model, text_of(*string));
}

void model_collect_strings(struct model *model)
{
	struct intern old_ids = model->string_ids;
	string_list old_strings = model->strings;

	model->string_ids = (struct intern){};
	model->strings = (string_list){};
	vec_for_each(process, &model->processes) {
		keep_string(model, &(*process)->user);
		keep_string(model, &(*process)->cgroup);
		keep_string(model, &(*process)->origin.host);
	}
	vec_for_each(kill, &model->oom_kills) {
		keep_string(model, &kill->name);
		keep_string(model, &kill->cgroup);
	}
	vec_for_each(failure, &model->failures)
		keep_string(model, &failure->name);
	map_free(&model->cgroup_positions);
	vec_for_each(cgroup, &model->cgroups) {
		keep_string(model, &cgroup->path);
		map_set(&model->cgroup_positions, (uintptr_t)cgroup->path,
			cgroup - model->cgroups.at + 1);
	}
	free_strings(&old_ids, &old_strings);
}

static void define(struct model *model, const struct mt_event *event)
{
	catalog_define(&model->catalog, event);
	/* These two are indexed by the catalog's ids. */
	vec_reach(&model->recent_sites, model->catalog.stacks.count - 1);
	vec_reach(&model->pools, model->catalog.pools.count - 1);
}

static bool is_saved_record(enum mt_type type)
{
	return type >= MT_SAVED_TOTALS && type <= MT_SAVED_PROCESS;
}

/* Out of line, so that put() stays small for the calls that nearly all events are. */
mt_out_of_line void apply_rare(struct model *model, const struct mt_event *event)
{
	if (event->type == MT_CPU || event->type == MT_FAULT)
		sites_apply_sample(model, event);
	else if (is_annotation(event->type))
		items_apply(model, event);
	else if (is_definition(event->type))
		define(model, event);
	else if (event->type == MT_RENAME)
		catalog_rename(&model->catalog, event);
	else if (event->type == MT_TRACE)
		recording_start(&model->recording, event);
	else if (event->type == MT_NOTICE)
		recording_add_notice(&model->recording, event);
	else if (event->type == MT_LOST)
		recording_add_losses(&model->recording, event);
	else if (event->type == MT_RESIDENT)
		sites_apply_resident(model, event);
	else if (event->type == MT_PAGED)
		sites_apply_paged(model, event);
	else if (is_books_record(event->type) && !event->pid)
		machine_apply_together(model, event);
	else if (event->type == MT_FAILED)
		machine_apply_failure(model, event);
	else if (event->type == MT_OOM)
		machine_apply_oom_kill(model, event);
	else if (event->type == MT_GROUP)
		machine_apply_cgroup(model, event);
	else if (is_census_record(event->type))
		censuses_apply(model, event);
	else if (event->type == MT_KERNEL_LEVELS)
		kernel_apply(model, event);
	else if (is_reach_record(event->type))
		reach_apply(model, event);
	else if (event->type == MT_FOLD)
		fold_apply(model, event);
	else if (is_saved_record(event->type))
		restore_apply(model, event);
	else if (is_timeline_record(event->type))
		details_apply(model, event);
	else
		processes_apply(model, event);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct model *model = container_of(sink, struct model, sink);

	model->recording.ended = event->time;
	if (event->type == MT_FREE)
		heap_apply_free(model, event);
	else if (likely(is_allocation(event->type)))
		heap_apply_allocation(model, event);
	else if (is_mapping_call(event->type))
		mappings_apply(model, event);
	else
		apply_rare(model, event);
	return 0;
}

static void expect(struct sink *sink, const struct mt_event *events, size_t count)
{
	model_prefetch(container_of(sink, struct model, sink), events, count);
}

struct model *model_create(void)
{
	struct model *model = zalloc(sizeof(*model));

	model->sink.put = put;
	model->sink.expect = expect;
	catalog_init(&model->catalog);
	vec_add(&model->recent_sites); /* for events without a stack */
	return model;
}

void model_free(struct model *model)
{
	recording_free(&model->recording);
	catalog_free(&model->catalog);
	processes_free(model);
	vec_free(&model->sites);
	intern_free(&model->site_keys);
	vec_free(&model->recent_sites);
	vec_free(&model->pools);
	map_free(&model->own_pids);
	map_free(&model->ended_sizes);
	vec_free(&model->oom_kills);
	vec_free(&model->failures);
	vec_free(&model->cgroups);
	map_free(&model->cgroup_positions);
	censuses_free(&model->censuses);
	free_strings(&model->string_ids, &model->strings);
	free(model);
}
