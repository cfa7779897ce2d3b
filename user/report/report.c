// SPDX-License-Identifier: GPL-2.0-or-later
/* What the forms of the report share. */
#include "report/report.h"
#include "report/stack_text.h"

#include <sys/wait.h>

#define HIGHEST_SIGNED_POWER 62

void report_init(struct report *report, const struct history *history,
		 const struct suppressions *suppressions, size_t nr_findings)
{
	growth_list growing = find_growing_sites(history, NULL);

	*report = (struct report){ .model = history->model,
				   .history = history,
				   .depth = USUAL_DEPTH };
	summary_init(&report->summary, report->model, suppressions);
	vec_for_each(growth, &growing)
		if (!summary_row(&report->summary, growth->stack, growth->pool)->suppressed)
			vec_push(&report->growing, *growth);
	vec_free(&growing);
	report->findings = find_findings(history, &report->summary, nr_findings, &report->holders);
}

void report_free(struct report *report)
{
	summary_free(&report->summary);
	vec_free(&report->growing);
	vec_free(&report->findings);
	free_holders(&report->holders);
}

/* Those that end a process. glibc has their names only from 2.32. */
#define NAMED(name) [SIG##name] = #name
/* clang-format off */
static const char *const signal_names[] = {
	NAMED(HUP), NAMED(INT), NAMED(QUIT), NAMED(ILL), NAMED(TRAP), NAMED(ABRT), NAMED(BUS),
	NAMED(FPE), NAMED(KILL), NAMED(USR1), NAMED(SEGV), NAMED(USR2), NAMED(PIPE), NAMED(ALRM),
	NAMED(TERM), NAMED(STKFLT), NAMED(XCPU), NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF),
	NAMED(POLL), NAMED(PWR), NAMED(SYS),
};
/* clang-format on */

static char *killed_by(unsigned int signal)
{
	const char *name = signal < ARRAY_SIZE(signal_names) ? signal_names[signal] : NULL;

	return name ? format("killed by SIG%s", name) : format("killed by signal %u", signal);
}

char *process_fate(const struct process *process)
{
	if (process->state == PROCESS_RUNNING)
		return format("running");
	if (process->state == PROCESS_REPLACED)
		return format("replaced by exec");
	if (process->oom_killed)
		return format("OOM-killed");
	if (process->status == MT_STATUS_UNKNOWN)
		return format("ended unseen");
	if (WIFEXITED(process->status))
		return format("exited %d", WEXITSTATUS(process->status));
	return killed_by(WTERMSIG(process->status));
}

s64 bucket_bound(unsigned int bucket)
{
	return 1LL << min(bucket, HIGHEST_SIGNED_POWER);
}
