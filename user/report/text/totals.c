// SPDX-License-Identifier: GPL-2.0-or-later
/* The totals of all processes. */
#include "report/text/sections.h"

#include <sys/wait.h>

/* A process that still runs, or was killed, has had no chance to free its blocks. */
static bool all_ran_to_their_end(const struct model *model)
{
	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;

		if (process->state == PROCESS_RUNNING)
			return false;
		if (process->state == PROCESS_EXITED && !WIFEXITED(process->status))
			return false;
	}
	return true;
}

const char *live_title(const struct summary *summary)
{
	bool is_leaked;

	if (summary->totals[LIVE_SPACE])
		is_leaked = summary->totals[LEAKED_SPACE] == summary->totals[LIVE_SPACE];
	else
		is_leaked = all_ran_to_their_end(summary->model);
	if (is_leaked && summary->model->has_pointer_scan)
		return "Never freed";
	return is_leaked ? "Leaked" : "Live at the end";
}

/* The caller finishes the line. */
static void begin_total(FILE *out, const char *title, struct short_text value)
{
	fprintf(out, "  %-16s %10s", title, value.text);
}

static void print_peak_heap(const struct report *report)
{
	begin_total(report->out, "Peak heap", size_text(report->summary.totals[PEAK_SPACE]));
	fprintf(report->out, "  at %s\n",
		moment_text(report->model, report->model->peak_time).text);
}

static void print_peak_rss(const struct report *report)
{
	if (!report->summary.peak_rss)
		return;
	begin_total(report->out, "Peak RSS", size_text(report->summary.peak_rss));
	if (report->model->processes.count > 1)
		fputs("  in one process", report->out);
	fputc('\n', report->out);
}

static void print_live(const struct report *report)
{
	const u64 *totals = report->summary.totals;
	u64 swapped = min(totals[SWAPPED_SPACE], totals[LIVE_TOUCHED]);
	FILE *out = report->out;

	begin_total(out, live_title(&report->summary), size_text(totals[LIVE_SPACE]));
	fprintf(out, "  in %s %s", count_text(totals[LIVE_OBJECTS]).text,
		totals[LIVE_OBJECTS] == 1 ? "block" : "blocks");
	if (report->summary.was_scanned)
		fprintf(out, ", %s of it resident", size_text(totals[LIVE_TOUCHED] - swapped).text);
	if (swapped)
		fprintf(out, " and %s in swap", size_text(swapped).text);
	if (totals[LEAKED_SPACE] && totals[LEAKED_SPACE] != totals[LIVE_SPACE])
		fprintf(out, "; %s %s by processes that exited",
			size_text(totals[LEAKED_SPACE]).text,
			report->model->has_pointer_scan ? "left" : "leaked");
	fputc('\n', out);
}

static void print_lost(const struct report *report)
{
	const u64 *totals = report->summary.totals;

	if (!is_measured(report->model, LOST_SPACE))
		return;
	begin_total(report->out, "Lost", size_text(totals[LOST_SPACE]));
	fprintf(report->out, "  of that, in %s %s", count_text(totals[LOST_OBJECTS]).text,
		totals[LOST_OBJECTS] == 1 ? "block" : "blocks");
	if (report->summary.excused)
		fprintf(report->out, "; suppressions cover %s more",
			size_text(report->summary.excused).text);
	fputs(all_were_scanned(report->model) ? "\n" : "; some processes had no scan at the end\n",
	      report->out);
}

/* Bytes that are in use, but left out of the live ones. */
static void print_left_out(FILE *out, const char *title, u64 bytes)
{
	if (!bytes)
		return;
	begin_total(out, title, size_text(bytes));
	fputs("  more\n", out);
}

static void print_allocations(const struct report *report)
{
	const u64 *totals = report->summary.totals;
	FILE *out = report->out;

	begin_total(out, "Allocations", count_text(totals[ALLOC_OBJECTS]));
	fprintf(out, "  of %s in all", size_text(totals[ALLOC_SPACE]).text);
	/* A sampled trace cannot tell which blocks are temporary. */
	if (!report->model->recording.sample_bytes)
		fprintf(out, ", %s of them temporary", count_text(totals[TEMPORARY_OBJECTS]).text);
	fputc('\n', out);
}

static void print_mapped(const struct report *report)
{
	const u64 *totals = report->summary.totals;

	if (!totals[MMAP_SPACE])
		return;
	begin_total(report->out, "Mapped", size_text(totals[MAPPED_SPACE]));
	fprintf(report->out, "  at the end, of %s in all\n", size_text(totals[MMAP_SPACE]).text);
}

static void print_kernel(const struct report *report)
{
	const u64 *totals = report->summary.totals;

	if (!is_measured(report->model, KERNEL_SPACE))
		return;
	begin_total(report->out, "In the kernel", size_text(totals[KERNEL_SPACE]));
	fprintf(report->out, "  at the end, and %s at its peak\n",
		size_text(totals[KERNEL_PEAK_SPACE]).text);
}

void print_totals(const struct report *report)
{
	const u64 *totals = report->summary.totals;

	print_heading(report, "Totals");
	if (has_heap(report))
		print_peak_heap(report);
	print_peak_rss(report);
	if (has_heap(report)) {
		print_live(report);
		print_lost(report);
		print_left_out(report->out, "Suppressed", totals[SUPPRESSED_SPACE]);
		print_left_out(report->out, "Dropped by exec", totals[DISCARDED_SPACE]);
		print_allocations(report);
	}
	print_mapped(report);
	print_kernel(report);
}
