// SPDX-License-Identifier: GPL-2.0-or-later
/* The whole object, and its sites and totals. docs/report-json.md has the keys. */
#include "analysis/functions.h"
#include "analysis/types.h"
#include "report/json/json.h"
#include "report/naming.h"

#include <math.h>

#define FORMAT_VERSION 1

static void fill_caveats(const struct report *report, json_object *list)
{
	caveat_list caveats = list_caveats(report->model);

	add_naming_notes(&caveats, &report->summary);
	vec_for_each(caveat, &caveats)
		add_text(list, NULL, *caveat);
	free_caveats(&caveats);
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
	add_text(object, "cpu", recording_cpu(recording));
	add_number(object, "page_bytes", recording_page_bytes(recording));
	add_number(object, "unix_time_ms", recording->wall_time / MILLISECOND);
	add_time(report, object, "duration_ns", recording->ended);
	add_flag(object, "heap", recording_has_heap(recording));
	add_flag(object, "whole_machine", recording->flags & MT_TRACE_MACHINE);
	add_flag(object, "find_lost", recording_finds_lost(recording));
	add_number(object, "sample_bytes", recording->sample_bytes);
	add_number(object, "kernel_sample_bytes", recording->kernel_sample_bytes);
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
	fill_holders(report, add_list(root, "holders"));
	fill_sites(report, add_list(root, "sites"));
	fill_functions(report, add_list(root, "functions"));
	fill_processes(report, add_list(root, "processes"));
	add_together(report, root);
	fill_books(report, add_list(root, "books"));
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
