// SPDX-License-Identifier: GPL-2.0-or-later
/* The text report's first screen and its lists of sites. */
#include "export/caveats.h"
#include "report/report.h"

#include <math.h>
#include <sys/wait.h>

#define BAR_WIDTH 30

static bool has_heap(const struct report *report)
{
	return report->model->recording.flags & MT_TRACE_HEAP;
}

static void print_header(const struct report *report)
{
	const struct recording *recording = &report->model->recording;
	caveat_list caveats = list_caveats(report->model);
	bool complete = is_complete(report->model);

	if (recording->wall_time)
		fprintf(report->out, "%s\n%s, Linux %s, from %s for ", recording->command,
			recording->host, recording->kernel, moment_text(report->model, 0).text);
	fprintf(report->out, "%s: %s%s%s\n",
		duration_text(recording->ended - recording->started).text,
		report->colour && !complete ? "\033[1;31m" : "",
		complete ? "the trace is complete" : "the trace is INCOMPLETE",
		report->colour ? "\033[0m" : "");
	vec_for_each(caveat, &caveats)
		fprintf(report->out, "%s%s\n",
			starts_with(*caveat, "incomplete") ? "" : "note: ", *caveat);
	free_caveats(&caveats);
}

/* A process that still runs, or was killed, has had no chance to free its blocks. */
static const char *live_title(const struct summary *summary)
{
	bool leaked = summary->totals[LEAKED_SPACE] == summary->totals[LIVE_SPACE];

	vec_for_each(process, &summary->model->processes)
		if (!summary->totals[LIVE_SPACE] &&
		    ((*process)->state == PROCESS_RUNNING ||
		     ((*process)->state == PROCESS_EXITED && !WIFEXITED((*process)->status))))
			leaked = false;
	return leaked ? "Leaked" : "Live at the end";
}

static void print_live(const struct report *report)
{
	const u64 *totals = report->summary.totals;
	FILE *out = report->out;

	fprintf(out, "  %-16s %10s  in %s block%s", live_title(&report->summary),
		size_text(totals[LIVE_SPACE]).text, count_text(totals[LIVE_OBJECTS]).text,
		totals[LIVE_OBJECTS] == 1 ? "" : "s");
	if (report->summary.was_scanned)
		fprintf(out, ", %s of it resident", size_text(totals[LIVE_TOUCHED]).text);
	if (totals[LEAKED_SPACE] && totals[LEAKED_SPACE] != totals[LIVE_SPACE])
		fprintf(out, "; %s leaked by processes that exited",
			size_text(totals[LEAKED_SPACE]).text);
	fputc('\n', out);
	if (totals[SUPPRESSED_SPACE])
		fprintf(out, "  %-16s %10s  more\n", "Suppressed",
			size_text(totals[SUPPRESSED_SPACE]).text);
	if (totals[DISCARDED_SPACE])
		fprintf(out, "  %-16s %10s  more\n", "Dropped by exec",
			size_text(totals[DISCARDED_SPACE]).text);
}

static void print_totals(const struct report *report)
{
	const struct model *model = report->model;
	const u64 *totals = report->summary.totals;
	FILE *out = report->out;

	print_heading(report, "Totals");
	if (has_heap(report))
		fprintf(out, "  %-16s %10s  at %s\n", "Peak heap",
			size_text(totals[PEAK_SPACE]).text,
			moment_text(model, model->peak_time).text);
	if (report->summary.peak_rss)
		fprintf(out, "  %-16s %10s%s\n", "Peak RSS",
			size_text(report->summary.peak_rss).text,
			model->processes.count > 1 ? "  in one process" : "");
	if (has_heap(report)) {
		print_live(report);
		fprintf(out, "  %-16s %10s  of %s in all", "Allocations",
			count_text(totals[ALLOC_OBJECTS]).text,
			size_text(totals[ALLOC_SPACE]).text);
		fprintf(out, model->recording.sample_bytes ? "\n" : ", %s of them temporary\n",
			count_text(totals[TEMPORARY_OBJECTS]).text);
	}
	if (totals[MMAP_SPACE])
		fprintf(out, "  %-16s %10s  at the end, of %s in all\n", "Mapped",
			size_text(totals[MAPPED_SPACE]).text, size_text(totals[MMAP_SPACE]).text);
}

static void print_owner(const struct report *report, const struct process *process, u32 pool,
			size_t indent)
{
	if (pool)
		fprintf(report->out, "%*s    as %s\n", (int)indent, "",
			report->model->catalog.pools.at[pool]);
	if (process && report->model->processes.count > 1)
		fprintf(report->out, "%*s    in %s (pid %u)\n", (int)indent, "", process->name,
			process->pid);
}

static void print_growing(const struct report *report)
{
	size_t i;

	if (report->growing.count)
		print_heading(report, "Keeps growing");
	for (i = 0; i < min(report->growing.count, report->top ?: SIZE_MAX); i++) {
		const struct growth *growth = &report->growing.at[i];
		const u64 *values =
			summary_row(&report->summary, growth->stack, growth->pool)->values;
		bool mapped = growth->series == SERIES_MAPPED;
		autofree char *lead = format(
			"  %10s/h %10s %-6s", size_text((s64)fmin(growth->per_hour, MAX_TIME)).text,
			size_text(mapped ? values[MAPPED_SPACE] :
					   values[INUSE_SPACE] + values[POOL_INUSE_SPACE])
				.text,
			mapped ? "mapped" : "live");

		print_stack(report, growth->stack, lead);
		print_owner(report, growth->process, growth->pool, strlen(lead));
	}
}

struct list {
	const char *title;
	unsigned int column, beside;
	const char *word; /* for the second figure */
};

static void print_list(const struct report *report, struct list list)
{
	row_list rows = top_rows(&report->summary, list.column, report->top);

	if (rows.count)
		print_heading(report, "%s", list.title);
	vec_for_each(entry, &rows) {
		const struct row *row = *entry;
		autofree char *lead = format(
			"  %10s %10s %-8s", column_text(list.column, row->values[list.column]).text,
			list.word ? column_text(list.beside, row->values[list.beside]).text : "",
			list.word ?: "");

		print_stack(report, row->stack, lead);
		print_owner(report, row->process, row->pool, strlen(lead));
	}
	vec_free(&rows);
}

static void print_misuses(const struct report *report, enum misuse first)
{
	static const char *const titles[NR_MISUSES] = {
		"Double frees",
		"Frees of addresses that held no block",
		"Releases of an unknown name",
		"Releases with another item size",
		"Releases of items that were not live",
	};

	for (; first < NR_MISUSES; first++)
		print_list(report, (struct list){ titles[first], MISUSES + first });
}

static void print_sites(const struct report *report)
{
	bool scanned = report->summary.was_scanned;
	bool sparse = scanned &&
		      report->summary.totals[LIVE_SPACE] > 4 * report->summary.totals[LIVE_TOUCHED];
	const struct list touched = { "Live and resident", LIVE_TOUCHED, LIVE_SPACE, "live" };
	const struct list lists[] = {
		{ "Few live bytes that pin pages of free ones", PINNED_SPACE, INUSE_SPACE, "live" },
		{ "At the peak", PEAK_SPACE },
		{ "Most calls", ALLOC_OBJECTS, ALLOC_SPACE, "in all" },
		{ "Temporary: freed before the next allocation", TEMPORARY_OBJECTS, ALLOC_OBJECTS,
		  "calls" },
		{ report->model->recording.flags & MT_TRACE_IDLE_UNWRITTEN ?
			  "Live but not written" :
			  "Live but idle",
		  IDLE_SPACE, INUSE_SPACE, "live" },
		{ "Pools and annotated items", POOL_INUSE_SPACE, POOL_INUSE_OBJECTS, "items" },
		{ "Mappings at the end", MAPPED_SPACE, MMAP_SPACE, "in all" },
		{ "Page faults", PAGE_FAULTS },
	};
	size_t i;

	/* Bytes that were never touched cost nothing, so they do not get the first place. */
	if (sparse)
		print_list(report, touched);
	print_list(report, (struct list){ live_title(&report->summary), LIVE_SPACE,
					  scanned ? LIVE_TOUCHED : LIVE_OBJECTS,
					  scanned ? "resident" : "blocks" });
	if (!sparse)
		print_list(report, touched);
	for (i = 0; i < ARRAY_SIZE(lists); i++)
		if (lists[i].column != PINNED_SPACE ||
		    report->summary.totals[PINNED_SPACE] >= 1 << 20)
			print_list(report, lists[i]);
}

/* Several buckets to a line. */
static void print_histogram(const struct report *report, const double *buckets, bool times)
{
	int i, first = -1, last = -1, step = times ? 4 : 2;
	double most = 0, counts[NR_BUCKETS] = {};

	for (i = 0; i < NR_BUCKETS; i++) {
		int line = (i + step - 1) / step;

		counts[line] += buckets[i];
		most = fmax(most, counts[line]);
		first = first < 0 && buckets[i] > 0 ? line : first;
		last = buckets[i] > 0 ? line : last;
	}
	if (first >= 0)
		print_heading(report, times ? "Lifetimes of freed blocks" : "Sizes");
	for (i = first; i <= last && i >= 0; i++) {
		u64 bound = 1ULL << min(i * step, 62);

		fprintf(report->out, "  under %9s %13s  %.*s\n",
			(times ? duration_text(bound) : size_text(bound)).text,
			count_text(llround(counts[i])).text,
			(int)ceil(BAR_WIDTH * counts[i] / most), "##############################");
	}
}

void report_opening(const struct report *report)
{
	print_header(report);
	report_kills(report);
	report_resident(report);
	print_totals(report);
}

void report_text(const struct report *report)
{
	report_opening(report);
	print_growing(report);
	print_misuses(report, DOUBLE_FREE);
	if (!has_heap(report))
		report_processes(report);
	report_groups(report);
	print_sites(report);
	print_histogram(report, report->model->histograms.sizes, false);
	print_histogram(report, report->model->histograms.lifetimes, true);
	if (has_heap(report))
		report_processes(report);
}

static void print_types(const struct report *report, const char *title, type_list types,
			size_t limit)
{
	u64 items = 0, bytes = 0;
	size_t i;

	if (types.count)
		print_heading(report, "%14s %12s %16s  %s", "Live items", "Item size", "Bytes",
			      title);
	for (i = 0; i < types.count; i++) {
		const struct type_total *type = &types.at[i];

		items += type->items;
		bytes += type->bytes;
		if (i < limit)
			fprintf(report->out, "%14s %12s %16s  %s\n", count_text(type->items).text,
				type->item_size == MIXED_SIZES ? "mixed" :
								 count_text(type->item_size).text,
				count_text(type->bytes).text, type->name ?: "heap blocks");
	}
	if (types.count > limit)
		fprintf(report->out, "%44s  and %zu more sizes\n", "", types.count - limit);
	if (types.count)
		fprintf(report->out, "%14s %12s %16s  total\n", count_text(items).text, "",
			count_text(bytes).text);
	vec_free(&types);
}

void report_by_type(const struct report *report)
{
	const struct model *model = report->model;
	bool titled = false;

	print_header(report);
	print_types(report, "Type", list_types(&report->summary), SIZE_MAX);
	vec_for_each(pool, &model->pools) {
		if (!pool->is_counter)
			continue;
		if (!titled)
			print_heading(report, "%14s  Counter", "Value");
		titled = true;
		fprintf(report->out, "%14s  %s\n", column_text(SAMPLES, (s64)pool->counter).text,
			model->catalog.pools.at[pool - model->pools.at]);
	}
	print_types(report,
		    model->pools.count > 1 ? "The heap, which may back those types" : "The heap",
		    list_block_sizes(&report->summary), report->top ? 4 * report->top : SIZE_MAX);
	print_misuses(report, UNKNOWN_NAME);
}
