// SPDX-License-Identifier: GPL-2.0-or-later
/* What the forms of the report share. */
#include "report/report.h"
#include "base/clock.h"
#include "report/stack_text.h"

#include <stdarg.h>
#include <sys/wait.h>

#define SHOWN_FRAMES 4

void report_init(struct report *report, const struct history *history,
		 const struct suppressions *suppressions)
{
	growth_list growing = find_growing_sites(history);

	*report = (struct report){ history->model, history };
	summary_init(&report->summary, report->model, suppressions);
	vec_for_each(growth, &growing)
		if (!summary_row(&report->summary, growth->stack, growth->pool)->suppressed)
			vec_push(&report->growing, *growth);
	vec_free(&growing);
}

void report_free(struct report *report)
{
	summary_free(&report->summary);
	vec_free(&report->growing);
}

char *process_fate(const struct process *process)
{
	if (process->state != PROCESS_EXITED)
		return format(process->state == PROCESS_RUNNING ? "running" : "replaced by exec");
	if (process->oom_killed)
		return format("OOM-killed");
	if (process->status == MT_STATUS_UNKNOWN)
		return format("ended unseen");
	if (WIFEXITED(process->status))
		return format("exited %d", WEXITSTATUS(process->status));
	if (!sigabbrev_np(WTERMSIG(process->status)))
		return format("killed by signal %d", WTERMSIG(process->status));
	return format("killed by SIG%s", sigabbrev_np(WTERMSIG(process->status)));
}

void print_heading(const struct report *report, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs(report->colour ? "\n\033[1m" : "\n", report->out);
	vfprintf(report->out, format, args);
	fputs(report->colour ? "\033[0m\n" : "\n", report->out);
	va_end(args);
}

void print_frames(FILE *out, const frame_list *frames, const char *lead, size_t limit)
{
	size_t i;

	for (i = 0; i < min(frames->count, limit); i++) {
		autofree char *text = frame_text(&frames->at[i]);

		fprintf(out, "%*s  %s%s\n", (int)strlen(lead), i ? "" : lead, i ? "  " : "", text);
	}
}

void print_stack(const struct report *report, u32 stack, const char *lead)
{
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	shorten_frames(&frames);
	print_frames(report->out, &frames, lead, SHOWN_FRAMES);
	vec_free(&frames);
}

struct short_text moment_text(const struct model *model, u64 time)
{
	u64 elapsed = time - min(time, model->recording.started);

	return model->recording.wall_time ? wall_text(model->recording.wall_time + elapsed) :
					    duration_text(elapsed);
}
