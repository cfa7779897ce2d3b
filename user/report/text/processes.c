// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of processes. */
#include "report/text/sections.h"

/* A process takes one line where a site takes several, so more of them are listed. */
#define PROCESSES_PER_SITE 3

static u64 peak_of(const struct process *process)
{
	return max(process->peak_rss, process->peak_heap);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process *a = *(const struct process *const *)left;
	const struct process *b = *(const struct process *const *)right;

	return compare(peak_of(b), peak_of(a)) ?: compare(a->index, b->index);
}

static void print_process_heading(const struct report *report)
{
	bool heap = has_heap(report);

	print_heading(report, "  %7s %10s %10s %10s  Process", "PID", "Peak RSS",
		      heap ? "Peak heap" : "Last RSS", heap ? "Live" : "Mapped");
}

static void print_process(const struct report *report, const struct process *process)
{
	bool heap = has_heap(report);
	bool has_own_cgroup = strlen(process->cgroup) > strlen("/");
	autofree char *fate = process_fate(process);
	FILE *out = report->out;

	fprintf(out, "  %7u", process->pid);
	fprintf(out, " %10s", process->peak_rss ? size_text(process->peak_rss).text : "-");
	fprintf(out, " %10s", size_text(heap ? process->peak_heap : rss_total(&process->rss)).text);
	fprintf(out, " %10s", size_text(heap ? process->heap : process->mapped).text);
	fprintf(out, "  %s", *process->name ? process->name : "?");
	if (process->count > 1)
		fprintf(out, " (%llu of them)", process->count);
	fprintf(out, ", %s", fate);
	if (*process->user)
		fprintf(out, ", user %s", process->user);
	if (has_own_cgroup)
		fprintf(out, ", in %s", process->cgroup);
	fputc('\n', out);
}

void print_processes(const struct report *report)
{
	size_t shown = limited(report->model->processes.count, PROCESSES_PER_SITE * report->top);
	VEC(const struct process *) processes = {};
	size_t i;

	vec_for_each(process, &report->model->processes)
		vec_push(&processes, *process);
	if (!processes.count)
		return;
	vec_sort(&processes, compare_processes);
	print_process_heading(report);
	for (i = 0; i < shown; i++)
		print_process(report, processes.at[i]);
	if (processes.count > shown)
		fprintf(report->out, "  and %zu smaller ones; --top 0 lists all\n",
			processes.count - shown);
	vec_free(&processes);
}
