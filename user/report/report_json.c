// SPDX-License-Identifier: GPL-2.0-or-later
/* docs/report-json.md has the keys. Programs depend on them: add, and never rename. */
#include "export/caveats.h"
#include "report/report.h"

#include <json-c/json.h>
#include <math.h>
#include <sys/wait.h>

#define FORMAT_VERSION 1

static json_object *add(json_object *parent, const char *key, json_object *value)
{
	if (key)
		json_object_object_add(parent, key, value);
	else
		json_object_array_add(parent, value);
	return value;
}

/* In a list, @key is NULL. */
#define add_object(parent, key) add(parent, key, must(json_object_new_object()))
#define add_list(parent, key) add(parent, key, must(json_object_new_array()))
#define add_number(parent, key, value) add(parent, key, json_object_new_int64((s64)(value)))
#define add_flag(parent, key, value) add(parent, key, json_object_new_boolean(value))

/* What is empty is not known. */
static void add_text(json_object *parent, const char *key, const char *text)
{
	add(parent, key, text && *text ? json_object_new_string(text) : NULL);
}

static void add_time(const struct report *report, json_object *parent, const char *key, u64 time)
{
	add_number(parent, key, time - min(time, report->model->recording.started));
}

static void add_stack(const struct report *report, json_object *parent, u32 stack, u32 pool)
{
	json_object *list = add_list(parent, "stack");
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	vec_for_each(frame, &frames) {
		json_object *entry = add_object(list, NULL);

		add_text(entry, "function", frame->function->name);
		add_text(entry, "file", frame->function->file);
		add_number(entry, "line", frame->line);
		add_text(entry, "object", frame->object->path);
	}
	add_text(parent, "type", report->model->catalog.pools.at[pool]);
	vec_free(&frames);
}

static void add_values(const struct report *report, json_object *parent, const u64 *values)
{
	unsigned int column;

	for (column = 0; column < NR_COLUMNS; column++)
		if (column >= NR_MEASURES || is_measured(report->model, column))
			add_number(parent, column_name(column), values[column]);
}

static void add_recording(const struct report *report, json_object *root)
{
	const struct recording *recording = &report->model->recording;
	caveat_list caveats = list_caveats(report->model);
	json_object *entry;

	add_number(root, "version", FORMAT_VERSION);
	add_flag(root, "complete", is_complete(report->model));
	entry = add_list(root, "caveats");
	vec_for_each(caveat, &caveats)
		add_text(entry, NULL, *caveat);
	free_caveats(&caveats);

	entry = add_object(root, "recording");
	add_text(entry, "command", recording->command);
	add_text(entry, "host", recording->host);
	add_text(entry, "kernel", recording->kernel);
	add_number(entry, "unix_time_ms", recording->wall_time / MILLISECOND);
	add_time(report, entry, "duration_ns", recording->ended);
	add_flag(entry, "heap", recording->flags & MT_TRACE_HEAP);
	add_flag(entry, "whole_machine", recording->flags & MT_TRACE_MACHINE);
	add_number(entry, "sample_bytes", recording->sample_bytes);
}

/* The rows that are near the top of any column. */
static void add_sites(const struct report *report, json_object *list)
{
	autofree bool *listed = zalloc(report->summary.rows.count);
	unsigned int i;

	for (i = 0; i < NR_COLUMNS; i++) {
		row_list rows =
			top_rows(&report->summary, (LIVE_SPACE + i) % NR_COLUMNS, report->top);

		vec_for_each(row, &rows) {
			json_object *entry;

			if (listed[*row - report->summary.rows.at])
				continue;
			listed[*row - report->summary.rows.at] = true;
			entry = add_object(list, NULL);
			add_stack(report, entry, (*row)->stack, (*row)->pool);
			add_values(report, entry, (*row)->values);
		}
		vec_free(&rows);
	}
}

static void add_growths(const struct report *report, json_object *list, const growth_list *growths)
{
	static const char *const kinds[] = {
		[SERIES_LIVE] = "live", [SERIES_MAPPED] = "mapped", [SERIES_FAULTED] = "faulted"
	};

	vec_for_each(growth, growths) {
		json_object *entry = add_object(list, NULL);

		add_number(entry, "pid", growth->process->pid);
		add_text(entry, "kind", kinds[growth->series]);
		add_number(entry, "bytes", growth->bytes);
		if (growth->per_hour > 0)
			add_number(entry, "bytes_per_hour", fmin(growth->per_hour, MAX_TIME));
		add_stack(report, entry, growth->stack, growth->pool);
	}
}

static void add_kill(const struct report *report, json_object *entry, const struct oom_kill *kill)
{
	struct inquest inquest = hold_inquest(report->history, kill);
	json_object *list;

	add_time(report, entry, "time_ns", kill->time);
	add_number(entry, "pid", kill->pid);
	add_text(entry, "name", kill->name);
	add_number(entry, "rss", kill->rss);
	add_text(entry, "cgroup", kill->cgroup);
	add_number(entry, "limit", kill->limit);
	add_number(entry, "shared_grew", inquest.shared_grew);
	add_number(entry, "slab_grew", inquest.slab_grew);
	list = add_list(entry, "grew");
	vec_for_each(suspect, &inquest.suspects) {
		entry = add_object(list, NULL);
		add_number(entry, "pid", suspect->process->pid);
		add_text(entry, "name", suspect->process->name);
		add_number(entry, "bytes", suspect->grew);
		add_growths(report, add_list(entry, "sites"), &suspect->stacks);
	}
	inquest_free(&inquest);
}

static void add_process(const struct report *report, json_object *entry,
			const struct process *process)
{
	autofree char *fate = process_fate(process);
	bool known = process->state == PROCESS_EXITED && process->status != MT_STATUS_UNKNOWN;
	int part;

	add_number(entry, "pid", process->pid);
	add_number(entry, "parent", process->parent);
	add_text(entry, "name", process->name);
	add_text(entry, "user", process->user);
	add_text(entry, "cgroup", process->cgroup);
	add_number(entry, "count", process->count);
	add_text(entry, "fate", fate);
	add_flag(entry, "running", process->state == PROCESS_RUNNING);
	add(entry, "exit_status",
	    known && WIFEXITED(process->status) ?
		    json_object_new_int(WEXITSTATUS(process->status)) :
		    NULL);
	add(entry, "signal",
	    known && !WIFEXITED(process->status) ? json_object_new_int(WTERMSIG(process->status)) :
						   NULL);
	add_flag(entry, "oom_killed", process->oom_killed);
	add_number(entry, "peak_heap", process->peak_heap);
	add_number(entry, "peak_rss", process->peak_rss);
	add_number(entry, "heap", process->heap);
	add_number(entry, "mapped", process->mapped);
	add_number(entry, "rss", rss_total(&process->rss));
	add_number(entry, "swap", process->rss.swap);
	add_number(entry, "older_frees", process->older_frees);
	entry = add(entry, "resident", process->parts_time ? json_object_new_object() : NULL);
	for (part = 0; entry && part < MT_NR_PARTS; part++)
		add_number(entry, mt_layouts[MT_BREAKDOWN].args[part], process->parts[part]);
	if (entry)
		add_time(report, entry, "time_ns", process->parts_time);
}

static void add_group(json_object *entry, const struct cgroup_memory *group)
{
	union mt_args first = { .group = group->first }, last = { .group = group->last };
	json_object *at_start = add_object(entry, "first"), *at_end = add_object(entry, "last");
	unsigned int i;

	add_text(entry, "cgroup", group->path);
	for (i = 0; i < mt_layouts[MT_GROUP].nr_args; i++) {
		add_number(at_start, mt_layouts[MT_GROUP].args[i], first.word[i]);
		add_number(at_end, mt_layouts[MT_GROUP].args[i], last.word[i]);
	}
}

static void add_histogram(json_object *list, const double *buckets)
{
	json_object *entry;
	int i;

	for (i = 0; i < NR_BUCKETS; i++) {
		if (buckets[i] <= 0)
			continue;
		entry = add_object(list, NULL);
		add_number(entry, "under", 1ULL << min(i, 62));
		add_number(entry, "count", llround(buckets[i]));
	}
}

static void add_types(json_object *list, type_list types)
{
	vec_for_each(type, &types) {
		json_object *entry = add_object(list, NULL);

		if (type->name)
			add_text(entry, "name", type->name);
		add(entry, "item_size",
		    type->item_size == MIXED_SIZES ? NULL :
						     json_object_new_int64((s64)type->item_size));
		add_number(entry, "items", type->items);
		add_number(entry, "bytes", type->bytes);
	}
	vec_free(&types);
}

static json_object *report_json(const struct report *report)
{
	json_object *entry, *root = must(json_object_new_object());
	const struct model *model = report->model;

	add_recording(report, root);
	entry = add_object(root, "totals");
	add_values(report, entry, report->summary.totals);
	add_number(entry, "peak_rss", report->summary.peak_rss);
	add_time(report, root, "peak_time_ns", model->peak_time);
	entry = add_list(root, "oom_kills");
	vec_for_each(kill, &model->oom_kills)
		add_kill(report, add_object(entry, NULL), kill);
	add_growths(report, add_list(root, "growing"), &report->growing);
	add_sites(report, add_list(root, "sites"));
	entry = add_list(root, "processes");
	vec_for_each(process, &model->processes)
		add_process(report, add_object(entry, NULL), *process);
	entry = add_list(root, "groups");
	vec_for_each(group, &model->cgroups)
		add_group(add_object(entry, NULL), group);
	add_histogram(add_list(root, "sizes"), model->histograms.sizes);
	add_histogram(add_list(root, "lifetimes_ns"), model->histograms.lifetimes);
	add_types(add_list(root, "types"), list_types(&report->summary));
	add_types(add_list(root, "block_sizes"), list_block_sizes(&report->summary));
	entry = add_object(root, "counters");
	vec_for_each(pool, &model->pools)
		if (pool->is_counter)
			add_number(entry, model->catalog.pools.at[pool - model->pools.at],
				   pool->counter);
	return root;
}

void report_print_json(const struct report *report)
{
	json_object *root = report_json(report);

	fputs(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY |
							   JSON_C_TO_STRING_SPACED |
							   JSON_C_TO_STRING_NOSLASHESCAPE),
	      report->out);
	fputc('\n', report->out);
	json_object_put(root);
}
