// SPDX-License-Identifier: GPL-2.0-or-later
/* docs/report-json.md has the keys. Programs depend on them: add, and never rename. */
#include "analysis/frames.h"
#include "analysis/functions.h"
#include "analysis/oom.h"
#include "analysis/types.h"
#include "report/finding_text.h"
#include "report/naming.h"
#include "report/report.h"

#include <json-c/json.h>
#include <math.h>
#include <sys/wait.h>

#define FORMAT_VERSION 1

/* For this and the other add_*(), @key is NULL if @parent is a list. Returns @value. */
static json_object *add(json_object *parent, const char *key, json_object *value)
{
	if (key)
		json_object_object_add(parent, key, value);
	else
		json_object_array_add(parent, value);
	return value;
}

static json_object *add_object(json_object *parent, const char *key)
{
	return add(parent, key, must(json_object_new_object()));
}

static json_object *add_list(json_object *parent, const char *key)
{
	return add(parent, key, must(json_object_new_array()));
}

static void add_null(json_object *parent, const char *key)
{
	add(parent, key, NULL);
}

static void add_number(json_object *parent, const char *key, s64 value)
{
	add(parent, key, json_object_new_int64(value));
}

static void add_number_if(bool is_known, json_object *parent, const char *key, s64 value)
{
	if (is_known)
		add_number(parent, key, value);
	else
		add_null(parent, key);
}

static void add_flag(json_object *parent, const char *key, bool value)
{
	add(parent, key, json_object_new_boolean(value));
}

/* An empty text stands for one that is not known. */
static void add_text(json_object *parent, const char *key, const char *text)
{
	if (text && *text)
		add(parent, key, json_object_new_string(text));
	else
		add_null(parent, key);
}

static void add_time(const struct report *report, json_object *parent, const char *key, u64 time)
{
	add_number(parent, key, time_since_start(&report->model->recording, time));
}

static void fill_frame(json_object *object, const struct frame *frame)
{
	add_text(object, "function", frame->function->name);
	add_text(object, "file", frame->function->file);
	add_number(object, "line", frame->line);
	add_text(object, "object", frame->object->path);
}

/* Its pid, and what tells it from others that have the same one. */
static void add_identity(const struct report *report, json_object *parent,
			 const struct process *process)
{
	const struct origin *origin = &process->origin;

	add_number(parent, "pid", shown_pid(process));
	add_text(parent, "host", *origin->host ? origin->host : report->model->recording.host);
	add_number_if(origin->has_rank, parent, "rank", origin->rank);
}

static void add_identity_at(const struct report *report, json_object *parent, u32 pid, u64 time)
{
	const struct process *process = process_at(report->model, pid, time);

	if (process)
		add_identity(report, parent, process);
	else
		add_number(parent, "pid", pid);
}

static void add_stack(const struct report *report, json_object *parent, u32 stack, u32 pool)
{
	json_object *list = add_list(parent, "stack");
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	vec_for_each(frame, &frames)
		fill_frame(add_object(list, NULL), frame);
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

static void fill_caveats(const struct report *report, json_object *list)
{
	caveat_list caveats = list_caveats(report->model);

	add_naming_notes(&caveats, &report->summary);
	vec_for_each(caveat, &caveats)
		add_text(list, NULL, *caveat);
	free_caveats(&caveats);
}

static void add_naming_frame(const struct report *report, json_object *parent, u32 stack)
{
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	if (stack)
		fill_frame(add_object(parent, "frame"), &frames.at[naming_frame(&frames)]);
	else
		add_null(parent, "frame");
	vec_free(&frames);
}

static void fill_finding(const struct report *report, json_object *object,
			 const struct finding *finding)
{
	autofree char *text = finding_text(report->model, finding);
	autofree char *advice = finding_advice(report->model, finding);
	const struct growth *growth = &finding->growth;
	bool is_growth = finding->kind == FOUND_GROWTH || finding->obstacle == RSS_GREW;

	add_text(object, "kind", finding_kind_name(finding->kind));
	add_text(object, "text", text);
	add(object, "bytes", json_object_new_uint64(finding->bytes));
	if (finding->process)
		add_identity(report, object, finding->process);
	else
		add_null(object, "pid");
	add_text(object, "name", finding->process ? finding->process->name : NULL);
	add_naming_frame(report, object, finding->stack);
	add_text(object, "next", advice);
	add_number_if(is_growth && growth_has_rate(growth), object, "bytes_per_hour",
		      growth_rate(growth));
	add_number(object, "processes", (s64)max(finding->peers.alike, 1));
	add_stack(report, object, finding->stack, finding->pool);
}

static void fill_findings(const struct report *report, json_object *list)
{
	vec_for_each(finding, &report->findings)
		fill_finding(report, add_object(list, NULL), finding);
}

static void fill_functions(const struct report *report, json_object *list)
{
	function_list totals = total_by_function(&report->summary);

	totals.count = limited(totals.count, report->top);
	vec_for_each(total, &totals) {
		json_object *object = add_object(list, NULL);

		add_text(object, "function", total->frame.function->name);
		add_text(object, "file", total->frame.function->file);
		add_text(object, "object", total->frame.object->path);
		add_values(report, object, total->values);
	}
	vec_free(&totals);
}

static void fill_recording(const struct report *report, json_object *object)
{
	const struct recording *recording = &report->model->recording;

	add_text(object, "command", recording->command);
	add_text(object, "host", recording->host);
	add_text(object, "kernel", recording->kernel);
	add_number(object, "unix_time_ms", recording->wall_time / MILLISECOND);
	add_time(report, object, "duration_ns", recording->ended);
	add_flag(object, "heap", recording_has_heap(recording));
	add_flag(object, "whole_machine", recording->flags & MT_TRACE_MACHINE);
	add_number(object, "sample_bytes", recording->sample_bytes);
}

static void fill_totals(const struct report *report, json_object *object)
{
	add_values(report, object, report->summary.totals);
	add_number(object, "peak_rss", report->summary.peak_rss);
}

/* Add the top rows of @column, but for those that are @listed already. */
static void add_top_rows(const struct report *report, json_object *list, unsigned int column,
			 bool *listed)
{
	row_list rows = top_rows(&report->summary, column, report->top);

	vec_for_each(entry, &rows) {
		const struct row *row = *entry;
		size_t index = row - report->summary.rows.at;
		json_object *object;

		if (listed[index])
			continue;
		listed[index] = true;
		object = add_object(list, NULL);
		add_stack(report, object, row->stack, row->pool);
		add_values(report, object, row->values);
	}
	vec_free(&rows);
}

/* The rows that are near the top of any column, beginning with those of live_space. */
static void fill_sites(const struct report *report, json_object *list)
{
	autofree bool *listed = zalloc(report->summary.rows.count * sizeof(*listed));
	unsigned int column;

	for (column = LIVE_SPACE; column < NR_COLUMNS; column++)
		add_top_rows(report, list, column, listed);
	for (column = 0; column < LIVE_SPACE; column++)
		add_top_rows(report, list, column, listed);
}

static void fill_growths(const struct report *report, json_object *list, const growth_list *growths)
{
	static const char *const kinds[] = {
		[SERIES_LIVE] = "live",
		[SERIES_MAPPED] = "mapped",
		[SERIES_FAULTED] = "faulted",
	};

	vec_for_each(growth, growths) {
		json_object *object = add_object(list, NULL);

		add_identity(report, object, growth->process);
		add_text(object, "kind", kinds[growth->series]);
		add_number(object, "bytes", growth->bytes);
		if (growth->per_hour > 0)
			add_number(object, "bytes_per_hour", growth_rate(growth));
		add_stack(report, object, growth->stack, growth->pool);
	}
}

static void fill_grown_processes(const struct report *report, json_object *list,
				 const struct oom_cause *cause)
{
	vec_for_each(grown, &cause->processes) {
		json_object *object = add_object(list, NULL);

		add_identity(report, object, grown->process);
		add_text(object, "name", grown->process->name);
		add_number(object, "bytes", grown->grew);
		fill_growths(report, add_list(object, "sites"), &grown->stacks);
	}
}

static void fill_oom_kills(const struct report *report, json_object *list)
{
	vec_for_each(kill, &report->model->oom_kills) {
		struct oom_cause cause = find_oom_cause(report->history, kill, NULL);
		json_object *object = add_object(list, NULL);

		add_time(report, object, "time_ns", kill->time);
		add_identity_at(report, object, kill->pid, kill->time);
		add_text(object, "name", kill->name);
		add_number(object, "rss", kill->rss);
		add_number(object, "swap", cause.victim_swap);
		add_text(object, "cgroup", kill->cgroup);
		add_number(object, "limit", kill->limit);
		add_number(object, "shared_grew", cause.shared_grew);
		add_number(object, "slab_grew", cause.slab_grew);
		fill_grown_processes(report, add_list(object, "grew"), &cause);
		oom_cause_free(&cause);
	}
}

static void fill_failures(const struct report *report, json_object *list)
{
	vec_for_each(failure, &report->model->failures) {
		json_object *object = add_object(list, NULL);

		add_time(report, object, "time_ns", failure->time);
		add_identity_at(report, object, failure->pid, failure->time);
		add_text(object, "name", failure->name);
		add_text(object, "kind", failure->is_mapping ? "mapping" : "heap");
		add(object, "size", json_object_new_uint64(failure->size));
		add_number(object, "count", failure->count);
		add_number_if(failure->limit, object, "address_limit", failure->limit);
		add_number_if(failure->mapped, object, "address_space", failure->mapped);
		add_stack(report, object, failure->stack, 0);
	}
}

static void add_fate(json_object *object, const struct process *process)
{
	autofree char *fate = process_fate(process);
	u32 status = process->status;
	bool has_status = process->state == PROCESS_EXITED && status != MT_STATUS_UNKNOWN;

	add_text(object, "fate", fate);
	add_flag(object, "running", process->state == PROCESS_RUNNING);
	add_number_if(has_status && WIFEXITED(status), object, "exit_status", WEXITSTATUS(status));
	add_number_if(has_status && !WIFEXITED(status), object, "signal", WTERMSIG(status));
	add_flag(object, "oom_killed", process->oom_killed);
}

static void fill_resident(const struct report *report, json_object *object,
			  const struct books *books)
{
	enum mt_part part;

	for (part = 0; part < MT_NR_RESIDENT_PARTS; part++)
		add_number(object, part_name(part), books->parts[part]);
	add_time(report, object, "time_ns", books->time);
}

static void fill_charged(json_object *object, const struct books *books)
{
	enum mt_part part;

	add_number(object, "total", books->charged);
	add_number(object, "proportional", books->proportional);
	add_number(object, "resident", books_resident(books));
	for (part = MT_NR_RESIDENT_PARTS; part < MT_NR_PARTS; part++)
		add_number(object, part_name(part), books->parts[part]);
}

static void add_books(const struct report *report, json_object *parent, const struct books *books)
{
	if (books->time)
		fill_resident(report, add_object(parent, "resident"), books);
	else
		add_null(parent, "resident");
	if (books->charged)
		fill_charged(add_object(parent, "charged"), books);
	else
		add_null(parent, "charged");
}

static void add_together(const struct report *report, json_object *root)
{
	const struct books *books = &report->model->together;
	json_object *object;

	if (!books->time) {
		add_null(root, "together");
		return;
	}
	object = add_object(root, "together");
	add_number(object, "processes", books->processes);
	add_books(report, object, books);
}

static void fill_process(const struct report *report, json_object *object,
			 const struct process *process)
{
	add_identity(report, object, process);
	add_number(object, "parent", own_pid_of(report->model, process->parent));
	add_text(object, "name", process->name);
	add_text(object, "user", process->user);
	add_text(object, "cgroup", process->cgroup);
	add_number(object, "count", process->count);
	add_fate(object, process);
	add_number(object, "peak_heap", process->peak_heap);
	add_number(object, "peak_rss", process->peak_rss);
	add_number(object, "heap", process->heap);
	add_number(object, "mapped", process->mapped);
	add_number(object, "rss", rss_total(&process->rss));
	add_number(object, "swap", process->rss.swap);
	add_number(object, "older_frees", process->older_frees);
	add_books(report, object, &process->books);
	add_books(report, add_object(object, "at_peak"), &process->peak_books);
}

static void fill_processes(const struct report *report, json_object *list)
{
	vec_for_each(process, &report->model->processes)
		fill_process(report, add_object(list, NULL), *process);
}

/* The figures have the names that they have in a trace. */
static void fill_cgroup_reading(json_object *object, const struct mt_group *reading)
{
	const struct mt_layout *layout = &mt_layouts[MT_GROUP];
	union mt_args args = { .group = *reading };
	unsigned int i;

	for (i = 0; i < layout->nr_args; i++)
		add_number(object, layout->args[i], args.word[i]);
}

static void fill_cgroups(const struct report *report, json_object *list)
{
	vec_for_each(cgroup, &report->model->cgroups) {
		json_object *object = add_object(list, NULL);

		fill_cgroup_reading(add_object(object, "first"), &cgroup->first);
		fill_cgroup_reading(add_object(object, "last"), &cgroup->last);
		add_text(object, "cgroup", cgroup->path);
	}
}

static void fill_histogram(json_object *list, const double *buckets)
{
	unsigned int i;

	for (i = 0; i < NR_BUCKETS; i++) {
		json_object *object;

		if (buckets[i] <= 0)
			continue;
		object = add_object(list, NULL);
		add_number(object, "under", bucket_bound(i));
		add_number(object, "count", llround(buckets[i]));
	}
}

/* Frees @types. */
static void fill_types(json_object *list, type_list types)
{
	vec_for_each(type, &types) {
		json_object *object = add_object(list, NULL);

		if (type->name)
			add_text(object, "name", type->name);
		add_number_if(type->item_size != MIXED_SIZES, object, "item_size", type->item_size);
		add_number(object, "items", type->items);
		add_number(object, "bytes", type->bytes);
	}
	vec_free(&types);
}

static void fill_counters(const struct report *report, json_object *object)
{
	const struct model *model = report->model;
	size_t id;

	for (id = 0; id < model->pools.count; id++)
		if (model->pools.at[id].is_counter)
			add_number(object, model->catalog.pools.at[id],
				   model->pools.at[id].counter);
}

static void fill_report(const struct report *report, json_object *root)
{
	const struct model *model = report->model;

	add_number(root, "version", FORMAT_VERSION);
	fill_findings(report, add_list(root, "findings"));
	add_flag(root, "complete", is_complete(model));
	fill_caveats(report, add_list(root, "caveats"));
	fill_recording(report, add_object(root, "recording"));
	fill_totals(report, add_object(root, "totals"));
	add_time(report, root, "peak_time_ns", model->peak_time);
	fill_oom_kills(report, add_list(root, "oom_kills"));
	fill_failures(report, add_list(root, "failed_allocations"));
	fill_growths(report, add_list(root, "growing"), &report->growing);
	fill_sites(report, add_list(root, "sites"));
	fill_functions(report, add_list(root, "functions"));
	fill_processes(report, add_list(root, "processes"));
	add_together(report, root);
	fill_cgroups(report, add_list(root, "groups"));
	fill_histogram(add_list(root, "sizes"), model->histograms.sizes);
	fill_histogram(add_list(root, "lifetimes_ns"), model->histograms.lifetimes);
	fill_types(add_list(root, "types"), list_types(&report->summary));
	fill_types(add_list(root, "block_sizes"), list_block_sizes(&report->summary));
	fill_counters(report, add_object(root, "counters"));
}

void report_print_json(const struct report *report)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;
	json_object *root = must(json_object_new_object());

	fill_report(report, root);
	fputs(json_object_to_json_string_ext(root, flags), report->out);
	fputc('\n', report->out);
	json_object_put(root);
}
