// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top_table.h"
#include "analysis/frames.h"
#include "analysis/summary.h"
#include "report/stack_text.h"

/* Rates are averaged over about this long. */
#define SMOOTHING (1.5 * SECOND)

static bool has_heap(const struct top_table *table)
{
	return recording_has_heap(&table->model->recording);
}

void top_table_init(struct top_table *table, const struct model *model)
{
	*table = (struct top_table){ .model = model, .title = format("starting") };
}

u64 top_table_age(const struct top_table *table, u64 now)
{
	u64 last = table->measured_at ?: table->model->recording.started;

	return less(now, last);
}

static double sort_key(const struct top_entry *entry, enum top_order order)
{
	if (order == BY_GROWTH)
		return entry->growth;
	return order == BY_RATE ? entry->rate : 0;
}

/* Ties go by bytes, and in the order BY_BYTES all the keys tie. */
static int compare_entries(const void *left, const void *right, void *context)
{
	const struct top_entry *a = left, *b = right;
	const struct top_table *table = context;
	double a_key = sort_key(a, table->order);
	double b_key = sort_key(b, table->order);

	if (a_key != b_key)
		return a_key > b_key ? -1 : 1;
	return compare(b->bytes, a->bytes) ?: compare(a->stack, b->stack);
}

void top_table_sort(struct top_table *table, enum top_order order)
{
	table->order = order;
	if (table->entries.count)
		qsort_r(table->entries.at, table->entries.count, sizeof(struct top_entry),
			compare_entries, table);
}

static u64 running_rss(const struct model *model)
{
	u64 rss = 0;

	map_for_each(entry, &model->running) {
		const struct process *process = entry->pointer;

		rss += rss_total(&process->rss);
	}
	return rss;
}

static char *totals_text(const struct top_table *table, const u64 *totals)
{
	struct short_text rss = size_text(running_rss(table->model));

	if (!has_heap(table))
		return format("mapped %s, peak heap not recorded, RSS %s, no allocations",
			      size_text(totals[RUNNING_MAPPED]).text, rss.text);
	return format("heap %s, peak heap %s, RSS %s, %s allocations",
		      size_text(totals[RUNNING_SPACE]).text, size_text(totals[PEAK_SPACE]).text,
		      rss.text, count_text(totals[ALLOC_OBJECTS]).text);
}

static void set_title(struct top_table *table, const struct summary *summary, u64 now)
{
	const struct model *model = table->model;
	autofree char *totals = totals_text(table, summary->totals);
	const char *warning = is_complete(model) ? "" : "INCOMPLETE  ";
	const char *note = model->recording.sample_bytes ? " (estimates)" : "";

	free(table->title);
	table->title = format("%s%s: %zu running, %s%s", warning,
			      duration_text(now - model->recording.started).text,
			      model->running.count, totals, note);
}

/* Move @average towards the rate of @change in @elapsed nanoseconds. */
static double smooth(double average, double change, double elapsed, double weight)
{
	double per_second = change * SECOND / elapsed;

	return average + weight * (per_second - average);
}

static struct top_entry measure_row(const struct top_table *table, const struct row *row,
				    const struct top_entry *earlier, double elapsed)
{
	bool is_new = !earlier->calls && !earlier->bytes;
	double weight = is_new ? 1 : elapsed / (elapsed + SMOOTHING);
	struct top_entry entry = {
		.stack = row->stack,
		.bytes = row->values[has_heap(table) ? RUNNING_SPACE : RUNNING_MAPPED],
		.calls = row->values[has_heap(table) ? ALLOC_OBJECTS : PAGE_FAULTS],
	};
	double new_bytes = (double)entry.bytes - (double)earlier->bytes;
	double new_calls = (double)(entry.calls - earlier->calls);

	if (entry.bytes)
		entry.growth = smooth(earlier->growth, new_bytes, elapsed, weight);
	entry.rate = smooth(earlier->rate, new_calls, elapsed, weight);
	return entry;
}

static top_entry_list measure_rows(const struct top_table *table, const struct summary *summary,
				   u64 now)
{
	static const struct top_entry nothing;
	double elapsed = (double)max(top_table_age(table, now), MILLISECOND);
	struct map earlier_entries = {}; /* by stack */
	top_entry_list entries = {};

	vec_for_each(entry, &table->entries)
		map_set_pointer(&earlier_entries, entry->stack, entry);
	vec_for_each(row, &summary->rows) {
		const struct top_entry *earlier = map_get_pointer(&earlier_entries, row->stack);
		struct top_entry entry;

		if (row->pool)
			continue;
		entry = measure_row(table, row, earlier ?: &nothing, elapsed);
		if (entry.bytes || entry.calls)
			vec_push(&entries, entry);
	}
	map_free(&earlier_entries);
	return entries;
}

void top_table_measure(struct top_table *table, u64 now)
{
	struct summary summary;
	top_entry_list entries;

	summary_init(&summary, table->model, NULL);
	entries = measure_rows(table, &summary, now);
	vec_free(&table->entries);
	table->entries = entries;
	set_title(table, &summary, now);
	summary_free(&summary);
	table->measured_at = now;
	top_table_sort(table, table->order);
}

void top_table_free(struct top_table *table)
{
	vec_free(&table->entries);
	free(table->title);
}

static char sort_mark(const struct top_table *table, enum top_order order)
{
	return table->order == order ? '*' : ' ';
}

char *top_table_heading(const struct top_table *table)
{
	const char *bytes = has_heap(table) ? "LIVE" : "MAPPED";
	const char *rate = has_heap(table) ? "CALLS/s" : "FAULTS/s";

	return format("%9s%c %11s%c %9s%c  SITE", bytes, sort_mark(table, BY_BYTES), "GROWTH/s",
		      sort_mark(table, BY_GROWTH), rate, sort_mark(table, BY_RATE));
}

/* The frame that names the site, and its caller. */
static char *site_text(const frame_list *frames)
{
	size_t index = naming_frame(frames);
	autofree char *frame = frame_text(&frames->at[index]);
	autofree char *caller = NULL;

	if (index + 1 == frames->count)
		return format("%s", frame);
	caller = frame_name(&frames->at[index + 1]);
	return format("%s  < %s", frame, caller);
}

char *top_table_line(const struct top_table *table, size_t index)
{
	const struct top_entry *entry = &table->entries.at[index];
	autofree char *site = NULL;
	frame_list frames = {};

	list_frames(&table->model->catalog, entry->stack, &frames);
	site = site_text(&frames);
	vec_free(&frames);
	return format("%10s %12s %10s  %s", size_text(entry->bytes).text,
		      size_text((s64)entry->growth).text, count_text((u64)entry->rate).text, site);
}
