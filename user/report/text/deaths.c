// SPDX-License-Identifier: GPL-2.0-or-later
/* OOM kills with what grew before them, failed allocations, and processes that other signals killed. */
#include "analysis/oom.h"
#include "report/finding_text.h"
#include "report/text/sections.h"
#include "report/use_text.h"

#define SHOWN_DEATHS 3

static size_t shown_deaths(const struct report *report)
{
	return report->shows_all ? SHOWN_DEATHS : 1;
}

static void print_grown_process(const struct report *report, const struct grown_process *grown,
				const struct oom_kill *kill)
{
	static const char *const words[] = {
		[SERIES_LIVE] = "heap",
		[SERIES_MAPPED] = "mapped",
		[SERIES_FAULTED] = "faulted",
	};
	const struct process *process = grown->process;
	FILE *out = report->out;

	fprintf(out, "  %s (pid %u", process->name, shown_pid(process));
	if (*process->user)
		fprintf(out, ", user %s", process->user);
	fprintf(out, ") grew by %s, to %s", size_text(grown->grew).text,
		size_text(grown->rss).text);
	if (process->rss.swap)
		fputs(" with its swap", out);
	if (process->pid != kill->pid)
		fputs(", and was not the victim", out);
	fputc('\n', out);
	vec_for_each(growth, &grown->stacks) {
		autofree char *lead = format("    %10s %-7s", size_text(growth->bytes).text,
					     words[growth->series]);

		print_stack(report, growth->stack, lead);
	}
}

static void print_outside(const struct report *report, const struct oom_cause *cause)
{
	const struct culprit *culprit = &cause->culprit;
	FILE *out = report->out;
	autofree char *text = culprit->census ? culprit_text(report->model, culprit) : NULL;

	if (text && culprit->use == MT_USE_PROCESSES) {
		fprintf(out, "  %s.\n", text);
		return;
	}
	if (text) {
		fputs("  Outside processes", out);
		if (culprit->grew > culprit->bytes / 2)
			fprintf(out, ", %s grew by %s", use_text(culprit->use),
				size_text((s64)culprit->use_grew).text);
		fprintf(out, ": %s.\n", text);
		return;
	}
	if (cause->shared_grew)
		fprintf(out,
			"  Outside processes, tmpfs and shared memory grew by %s; look with df and ipcs.\n",
			size_text(cause->shared_grew).text);
	if (cause->slab_grew)
		fprintf(out,
			"  Outside processes, the kernel's slab grew by %s; look with slabtop.\n",
			size_text(cause->slab_grew).text);
}

static void print_cause(const struct report *report, const struct oom_kill *kill,
			struct oom_cause cause)
{
	FILE *out = report->out;

	if (cause.since)
		fprintf(out, "  Since %s:\n", moment_text(report->model, cause.since).text);
	else
		fputs("  The events from before it were not kept.\n", out);
	print_outside(report, &cause);
	vec_for_each(grown, &cause.processes)
		print_grown_process(report, grown, kill);
	if (cause.since && !cause.processes.count)
		fputs("  No traced process grew.\n", out);
}

static void print_limit(FILE *out, const struct oom_kill *kill)
{
	if (*kill->cgroup)
		fprintf(out, "  The cgroup %s reached its limit of %s.\n", kill->cgroup,
			size_text(kill->limit).text);
	else if (kill->evidence == MT_KILL_SEEN)
		fputs("  The whole machine ran out of memory.\n", out);
	else
		fputs("  The whole machine ran out of memory, or a cgroup that could not be read.\n",
		      out);
}

static void print_evidence(FILE *out, const struct oom_kill *kill)
{
	if (kill->evidence == MT_KILL_COUNTED)
		fputs("  The victim died of SIGKILL as its cgroup counted an OOM kill.\n", out);
	else if (kill->evidence == MT_KILL_PROBABLE)
		fputs("  The process ended as the kernel counted an OOM kill; only the module or dmesg can name the victim.\n",
		      out);
}

static void print_oom_kill(const struct report *report, const struct oom_kill *kill)
{
	struct oom_cause cause = find_oom_cause(report->history, kill, NULL);
	autofree char *swap = format(" and %s in swap", size_text(cause.victim_swap).text);

	print_heading(report, "%s at %s: %s (pid %u), with %s resident%s",
		      kill->evidence == MT_KILL_PROBABLE ? "Probable OOM kill" : "OOM kill",
		      moment_text(report->model, kill->time).text, kill->name,
		      own_pid_of(report->model, kill->pid), size_text(kill->rss).text,
		      cause.victim_swap ? swap : "");
	print_limit(report->out, kill);
	if (reader_took_much(kill))
		fprintf(report->out, "  fxtread ran in it, and held %s of that.\n",
			size_text(kill->reader_bytes).text);
	print_evidence(report->out, kill);
	print_cause(report, kill, cause);
	oom_cause_free(&cause);
}

void print_oom_kills(const struct report *report)
{
	const struct model *model = report->model;
	size_t count = model->oom_kills.count;
	size_t skipped = less(count, shown_deaths(report));
	size_t i;

	if (skipped)
		print_heading(report, "%zu OOM kills, the first at %s; the last follow%s", count,
			      moment_text(model, model->oom_kills.at[0].time).text,
			      report->shows_all ? "" : "s");
	for (i = skipped; i < count; i++)
		print_oom_kill(report, &model->oom_kills.at[i]);
}

static void print_failure_cause(const struct report *report, const struct failure *failure)
{
	FILE *out = report->out;

	if (failure->size > MAX_ADDRESS)
		fputs("  No machine has so much: the size is negative, or has overflowed.\n", out);
	else if (failure->limit && failure->mapped)
		fprintf(out, "  Its address space is limited to %s (ulimit -v), and it had %s.\n",
			size_text(failure->limit).text, size_text(failure->mapped).text);
	else if (failure->limit)
		fprintf(out, "  Its address space is limited to %s (ulimit -v).\n",
			size_text(failure->limit).text);
	else
		fputs("  Compare it with ulimit -v and -d, and with CommitLimit in /proc/meminfo.\n",
		      out);
}

static void print_failure(const struct report *report, const struct failure *failure)
{
	autofree char *size = failure->size > MAX_ADDRESS ?
				      format("%s bytes", count_text(failure->size).text) :
				      format("%s", size_text(failure->size).text);
	autofree char *repeats =
		format(", in the largest of %s tries", count_text(failure->count).text);

	print_heading(report, "Failed allocation at %s: %s (pid %u) could not %s %s%s",
		      moment_text(report->model, failure->time).text, failure->name,
		      own_pid_of(report->model, failure->pid),
		      failure->is_mapping ? "map" : "allocate", size,
		      failure->count > 1 ? repeats : "");
	print_stack(report, failure->stack, " ");
	print_failure_cause(report, failure);
}

/* The last come first: a program that survives a failure goes on, and one that does not stops. */
void print_failures(const struct report *report)
{
	const struct model *model = report->model;
	size_t count = model->failures.count, shown = min(count, shown_deaths(report));
	size_t i;

	for (i = 1; i <= shown; i++)
		print_failure(report, &model->failures.at[count - i]);
	if (count > shown)
		fprintf(report->out,
			"  Allocations failed at %zu earlier sites; --json lists all.\n",
			count - shown);
}

static void print_fatal_signal(const struct report *report, const struct process *process)
{
	autofree char *name = process_text(report->model, process);
	autofree char *fate = process_fate(process);

	print_heading(report, "%s was %s at %s", name, fate,
		      moment_text(report->model, process->ended).text);
}

/* The newest processes come first. */
void print_fatal_signals(const struct report *report)
{
	const struct model *model = report->model;
	size_t shown = 0;
	size_t i;

	for (i = model->processes.count; i > 0 && shown < SHOWN_DEATHS; i--) {
		const struct process *process = model->processes.at[i - 1];

		if (died_of_signal(model, process)) {
			print_fatal_signal(report, process);
			shown++;
		}
	}
}
