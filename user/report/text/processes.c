// SPDX-License-Identifier: GPL-2.0-or-later
/* The text report's account of processes: their deaths, their RSS, and what lies outside them. */
#include "report/report.h"

#include <sys/wait.h>

#define SHOWN_KILLS 3

static void print_suspect(const struct report *report, const struct suspect *suspect,
			  const struct oom_kill *kill)
{
	static const char *const words[] = {
		[SERIES_LIVE] = "heap", [SERIES_MAPPED] = "mapped", [SERIES_FAULTED] = "faulted"
	};
	const struct process *process = suspect->process;

	fprintf(report->out, "  %s (pid %u%s%s) grew by %s, to %s%s\n", process->name, process->pid,
		*process->user ? ", user " : "", process->user, size_text(suspect->grew).text,
		size_text(suspect->rss).text,
		process->pid == kill->pid ? "" : ", and was not the victim");
	vec_for_each(growth, &suspect->stacks) {
		autofree char *lead = format("    %10s %-7s", size_text(growth->bytes).text,
					     words[growth->series]);

		print_stack(report, growth->stack, lead);
	}
}

static void print_kill(const struct report *report, const struct oom_kill *kill)
{
	struct inquest inquest = hold_inquest(report->history, kill);
	FILE *out = report->out;

	print_heading(report, "OOM kill at %s: %s (pid %u), with %s resident",
		      moment_text(report->model, kill->time).text, kill->name, kill->pid,
		      size_text(kill->rss).text);
	if (*kill->cgroup)
		fprintf(out, "  The cgroup %s reached its limit of %s.\n", kill->cgroup,
			size_text(kill->limit).text);
	else
		fputs("  The whole machine ran out of memory.\n", out);
	if (inquest.since)
		fprintf(out, "  Since %s:\n", moment_text(report->model, inquest.since).text);
	else
		fputs("  The events from before it were not kept.\n", out);
	if (inquest.shared_grew)
		fprintf(out,
			"  Outside processes, tmpfs and shared memory grew by %s; look with df and ipcs.\n",
			size_text(inquest.shared_grew).text);
	if (inquest.slab_grew)
		fprintf(out,
			"  Outside processes, the kernel's slab grew by %s; look with slabtop.\n",
			size_text(inquest.slab_grew).text);
	vec_for_each(suspect, &inquest.suspects)
		print_suspect(report, suspect, kill);
	if (inquest.since && !inquest.suspects.count)
		fputs("  No traced process grew.\n", out);
	inquest_free(&inquest);
}

static bool has_kill(const struct model *model, const struct process *process)
{
	vec_for_each(kill, &model->oom_kills)
		if (kill->pid == process->pid && kill->time >= process->started)
			return true;
	return false;
}

/* These two signals are how programs are ordinarily stopped. */
static bool died_badly(const struct process *process)
{
	return process->state == PROCESS_EXITED && process->status != MT_STATUS_UNKNOWN &&
	       !WIFEXITED(process->status) && WTERMSIG(process->status) != SIGTERM &&
	       WTERMSIG(process->status) != SIGINT && WTERMSIG(process->status) != SIGPIPE;
}

void report_kills(const struct report *report)
{
	const struct model *model = report->model;
	size_t i, shown = 0,
		  first = model->oom_kills.count - min(model->oom_kills.count, SHOWN_KILLS);

	if (first)
		print_heading(report, "%zu OOM kills, the first at %s; the last ones follow",
			      model->oom_kills.count,
			      moment_text(model, model->oom_kills.at->time).text);
	for (i = first; i < model->oom_kills.count; i++)
		print_kill(report, &model->oom_kills.at[i]);
	for (i = model->processes.count; i-- && shown < SHOWN_KILLS;) {
		const struct process *process = model->processes.at[i];
		autofree char *fate = process_fate(process);

		if (!died_badly(process) || has_kill(model, process))
			continue;
		print_heading(report, "%s (pid %u) was %s at %s", process->name, process->pid, fate,
			      moment_text(model, process->ended).text);
		shown++;
	}
}

static void print_parts(const struct report *report, const struct process *process)
{
	const char *titles[] = {
		"live heap",
		"free, but retained by the allocator",
		"direct mappings",
		"stacks",
		"files",
		"shared memory",
		"older than the recording or the fork",
		"unexplained, such as static data",
	};
	u64 total = explained_rss(process);
	int part;

	if (!(report->model->recording.flags & MT_TRACE_HEAP))
		titles[MT_PART_RETAINED] = "the heap, live or free";
	print_heading(report, "Resident in %s (pid %u) at %s: %s", process->name, process->pid,
		      moment_text(report->model, process->parts_time).text, size_text(total).text);
	for (part = 0; part <= MT_PART_OTHER; part++) {
		if (!process->parts[part])
			continue;
		fprintf(report->out, "  %10s %3.0f%%  %s", size_text(process->parts[part]).text,
			100 * (double)process->parts[part] / (double)total, titles[part]);
		if (part == MT_PART_RETAINED && process->parts[MT_PART_TRIMMABLE])
			fprintf(report->out, "; trimming could return about %s",
				size_text(process->parts[MT_PART_TRIMMABLE]).text);
		fputc('\n', report->out);
	}
}

/* Of the process that had the most. */
void report_resident(const struct report *report)
{
	const struct process *largest = NULL;

	vec_for_each(process, &report->model->processes)
		if (explained_rss(*process) > (largest ? explained_rss(largest) : 0))
			largest = *process;
	if (largest)
		print_parts(report, largest);
}

static void print_level(FILE *out, u64 first, u64 last)
{
	s64 change = (s64)(last - first);
	autofree char *text = format("%s (%s%s)", size_text(last).text, change < 0 ? "" : "+",
				     size_text(change).text);

	fprintf(out, "  %-21s", text);
}

static int compare_groups(const void *a, const void *b)
{
	return compare(((const struct cgroup_memory *)b)->last.used,
		       ((const struct cgroup_memory *)a)->last.used);
}

void report_groups(const struct report *report)
{
	VEC(struct cgroup_memory) groups = {};
	size_t i;

	vec_for_each(group, &report->model->cgroups)
		if (*group->path || report->model->recording.flags & MT_TRACE_MACHINE)
			vec_push(&groups, *group);
	vec_sort(&groups, compare_groups);
	if (groups.count)
		print_heading(report, "  %-21s  %-21s  %-21s  %s", "In use (and change)",
			      "tmpfs and shared", "Kernel slab", "Limit and cgroup");
	for (i = 0; i < min(groups.count, report->top ?: SIZE_MAX); i++) {
		const struct cgroup_memory *group = &groups.at[i];

		print_level(report->out, group->first.used, group->last.used);
		print_level(report->out, group->first.shared, group->last.shared);
		print_level(report->out, group->first.slab, group->last.slab);
		fprintf(report->out, "  %s, %s\n",
			group->last.limit ? size_text(group->last.limit).text : "none",
			*group->path ? group->path : "the machine");
	}
	vec_free(&groups);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left,
			     *b = *(struct process *const *)right;

	return compare(max(b->peak_rss, b->peak_heap), max(a->peak_rss, a->peak_heap)) ?:
		       compare(a->index, b->index);
}

static void print_process(const struct report *report, const struct process *process)
{
	bool heap = report->model->recording.flags & MT_TRACE_HEAP;
	autofree char *fate = process_fate(process);

	fprintf(report->out, "  %7u %10s %10s %10s  %s", process->pid,
		process->peak_rss ? size_text(process->peak_rss).text : "-",
		size_text(heap ? process->peak_heap : rss_total(&process->rss)).text,
		size_text(heap ? process->heap : process->mapped).text,
		*process->name ? process->name : "?");
	if (process->count > 1)
		fprintf(report->out, " (%llu of them)", process->count);
	fprintf(report->out, ", %s%s%s%s%s\n", fate, *process->user ? ", user " : "", process->user,
		strlen(process->cgroup) > 1 ? ", in " : "",
		strlen(process->cgroup) > 1 ? process->cgroup : "");
}

void report_processes(const struct report *report)
{
	bool heap = report->model->recording.flags & MT_TRACE_HEAP;
	size_t i, limit = report->top ? 3 * report->top : SIZE_MAX;
	VEC(const struct process *) processes = {};

	vec_for_each(process, &report->model->processes)
		vec_push(&processes, *process);
	vec_sort(&processes, compare_processes);
	if (processes.count)
		print_heading(report, "  %7s %10s %10s %10s  Process", "PID", "Peak RSS",
			      heap ? "Peak heap" : "Last RSS", heap ? "Live" : "Mapped");
	for (i = 0; i < min(processes.count, limit); i++)
		print_process(report, processes.at[i]);
	if (processes.count > limit)
		fprintf(report->out, "  and %zu smaller ones; --top 0 lists all\n",
			processes.count - limit);
	vec_free(&processes);
}
