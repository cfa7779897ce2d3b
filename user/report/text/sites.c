// SPDX-License-Identifier: GPL-2.0-or-later
/* The lists of sites. */
#include "report/column_text.h"
#include "report/finding_text.h"
#include "report/text/sections.h"

#define NOTABLE_PINNED_BYTES (1 << 20)
/* The heap is sparse if less than a quarter of its live bytes have been touched. */
#define SPARSE_RATIO 4

/* The top rows of one column. */
struct site_list {
	const char *title;
	unsigned int column;
	/* A second figure and the word after it. There is none if the word is NULL. */
	unsigned int second_column;
	const char *second_word;
};

/* @process is NULL if the site is in several. */
static void print_site(const struct report *report, const char *lead, u32 stack, u32 pool,
		       const struct process *process)
{
	const struct model *model = report->model;
	autofree char *whose = process ? process_text(model, process) : NULL;
	int indent = (int)strlen(lead);

	print_stack(report, stack, lead);
	if (pool)
		fprintf(report->out, "%*s    as %s\n", indent, "", model->catalog.pools.at[pool]);
	if (model->processes.count > 1)
		fprintf(report->out, "%*s    in %s\n", indent, "",
			whose ?: "several processes together");
}

static void print_growth(const struct report *report, const struct growth *growth)
{
	const struct site *site = &report->model->sites.at[growth->site];
	bool is_mapped = growth->series == SERIES_MAPPED;
	autofree char *gain = growth_has_rate(growth) ?
				      format("%s/h", size_text(growth_rate(growth)).text) :
				      format("+%s", size_text((s64)growth_over_run(growth)).text);
	autofree char *lead = format("  %12s %10s %-6s", gain,
				     size_text((s64)(is_mapped ? site->mapped : site->live)).text,
				     is_mapped ? "mapped" : "live");

	print_site(report, lead, growth->stack, growth->pool, growth->process);
}

void print_growing(const struct report *report)
{
	size_t i;

	if (report->growing.count)
		print_heading(report, "Keeps growing");
	for (i = 0; i < limited(report->growing.count, report->top); i++)
		print_growth(report, &report->growing.at[i]);
}

static void print_row(const struct report *report, const struct site_list *list,
		      const struct row *row)
{
	struct short_text first = column_text(list->column, row->values[list->column]);
	struct short_text second = {};
	autofree char *lead = NULL;

	if (list->second_word)
		second = column_text(list->second_column, row->values[list->second_column]);
	lead = format("  %10s %10s %-8s", first.text, second.text, list->second_word ?: "");
	print_site(report, lead, row->stack, row->pool, row->process);
}

static void print_top(const struct report *report, const struct site_list *list, size_t limit)
{
	row_list rows = top_rows(&report->summary, list->column, limit);

	if (rows.count)
		print_heading(report, "%s", list->title);
	vec_for_each(row, &rows)
		print_row(report, list, *row);
	vec_free(&rows);
}

static void print_list(const struct report *report, const struct site_list *list)
{
	print_top(report, list, report->top);
}

void print_direct_mappings(const struct report *report, size_t limit)
{
	static const struct site_list list = {
		"Touched in direct mappings, outside the traced heap", TOUCHED_MAPPED_SPACE,
		MAPPED_SPACE, "mapped"
	};

	print_top(report, &list, limit);
}

void print_misuses(const struct report *report, enum misuse first)
{
	static const char *const titles[NR_MISUSES] = {
		[DOUBLE_FREE] = "Double frees",
		[INVALID_FREE] = "Frees of addresses that held no block",
		[UNKNOWN_NAME] = "Releases of an unknown name",
		[OTHER_ITEM_SIZE] = "Releases with another item size",
		[NO_SUCH_ITEM] = "Releases of items that were not live",
	};
	enum misuse misuse;

	for (misuse = first; misuse < NR_MISUSES; misuse++) {
		struct site_list list = { .title = titles[misuse], .column = MISUSES + misuse };

		print_list(report, &list);
	}
}

static void print_live_sites(const struct report *report)
{
	const struct summary *summary = &report->summary;
	bool has_swap = summary->totals[SWAPPED_SPACE];
	struct site_list resident = { has_swap ? "Live, and resident or in swap" :
						 "Live and resident",
				      LIVE_TOUCHED, LIVE_SPACE, "live" };
	struct site_list live = { live_title(summary), LIVE_SPACE, LIVE_OBJECTS, "blocks" };
	bool is_sparse = false;

	if (summary->was_scanned) {
		live.second_column = LIVE_TOUCHED;
		live.second_word = has_swap ? "touched" : "resident";
		is_sparse = summary->totals[LIVE_SPACE] >
			    SPARSE_RATIO * summary->totals[LIVE_TOUCHED];
	}
	/* Bytes that were never touched cost nothing, so they do not get the first place. */
	if (is_sparse) {
		print_list(report, &resident);
		print_list(report, &live);
	} else {
		print_list(report, &live);
		print_list(report, &resident);
	}
}

static const char *idle_title(const struct recording *recording)
{
	return recording->flags & MT_TRACE_IDLE_UNWRITTEN ? "Live but not written" :
							    "Live but idle";
}

void print_sites(const struct report *report)
{
	static const struct site_list pinning = { "Few live bytes that pin pages of free ones",
						  PINNED_SPACE, INUSE_SPACE, "live" };
	const struct site_list lists[] = {
		{ "Live and in swap", SWAPPED_SPACE, INUSE_SPACE, "live" },
		{ "At the peak", PEAK_SPACE },
		{ "Most calls", ALLOC_OBJECTS, ALLOC_SPACE, "in all" },
		{ "Temporary: freed before the next allocation", TEMPORARY_OBJECTS, ALLOC_OBJECTS,
		  "calls" },
		{ idle_title(&report->model->recording), IDLE_SPACE, INUSE_SPACE, "live" },
		{ "Pools and annotated items", POOL_INUSE_SPACE, POOL_INUSE_OBJECTS, "items" },
		{ "Mappings at the end", MAPPED_SPACE, MMAP_SPACE, "in all" },
		{ "Held by the kernel, estimated", KERNEL_SPACE, KERNEL_PEAK_SPACE, "at peak" },
		{ "Page faults", PAGE_FAULTS },
	};
	size_t i;

	print_list(report, &(struct site_list){ "Lost", LOST_SPACE, LOST_OBJECTS, "blocks" });
	print_live_sites(report);
	if (report->summary.totals[PINNED_SPACE] >= NOTABLE_PINNED_BYTES)
		print_list(report, &pinning);
	for (i = 0; i < ARRAY_SIZE(lists); i++)
		print_list(report, &lists[i]);
}
