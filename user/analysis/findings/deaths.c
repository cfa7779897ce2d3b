// SPDX-License-Identifier: GPL-2.0-or-later
/* Kills, failed allocations and wrong frees. Each kind gets a finding for its last or its worst. */
#include "analysis/findings/internal.h"
#include "analysis/oom.h"

static void blame_process(struct inquiry *inquiry, struct finding *finding,
			  const struct grown_process *grown)
{
	const struct growth *growth = grown->stacks.at;

	if (grown->process != finding->process)
		finding->bytes = grown->grew;
	finding->process = grown->process;
	if (!grown->stacks.count)
		return;
	place_finding(finding, &inquiry->holdings.at[inquiry->holding_of[growth->site]]);
	finding->series = growth->series;
	finding->at_line = growth->bytes;
}

static void blame_largest_line(struct inquiry *inquiry, struct finding *finding)
{
	const struct holding *holding =
		finding->process ? largest_holding(inquiry, finding->process, AT_PEAK) : NULL;

	place_finding(finding, holding);
	if (holding)
		finding->at_line = holding_bytes(holding, AT_PEAK);
}

static void add_oom_kill(struct inquiry *inquiry, const struct oom_kill *kill)
{
	struct oom_cause cause = find_oom_cause(inquiry->history, kill, inquiry->stand_ins);
	u64 outside = max(cause.shared_grew, cause.slab_grew);
	u64 grew = cause.processes.count ? cause.processes.at[0].grew : 0;
	struct finding finding = {
		.kind = FOUND_OOM_KILL,
		.bytes = kill->rss,
		.process = process_at(inquiry->model, kill->pid, kill->time),
		.count = inquiry->model->oom_kills.count,
		.kill = kill,
	};

	if (cause.is_culprits_fault) {
		blame_culprit(inquiry, &finding, cause.culprit);
	} else if (!cause.culprit.census && outside > grew) {
		finding.obstacle = cause.shared_grew > cause.slab_grew ? IN_TMPFS : IN_SLAB;
		finding.bytes = outside;
	} else if (cause.processes.count) {
		blame_process(inquiry, &finding, cause.processes.at);
	} else {
		blame_largest_line(inquiry, &finding);
	}
	vec_push(&inquiry->findings, finding);
	oom_cause_free(&cause);
}

static void add_failure(struct inquiry *inquiry, const struct failure *failure)
{
	vec_push(&inquiry->findings,
		 (struct finding){
			 .kind = FOUND_FAILURE,
			 .bytes = failure->size,
			 .process = process_at(inquiry->model, failure->pid, failure->time),
			 .stack = failure->stack,
			 .count = inquiry->model->failures.count,
			 .failure = failure,
		 });
}

/* Without the module, only the command's own status is known. The largest process's end matters. */
static bool may_have_been_killed(const struct inquiry *inquiry, const struct process *process)
{
	return process == inquiry->groups.at[0].members.at[0] && process->state == PROCESS_EXITED &&
	       process->status == MT_STATUS_UNKNOWN && process_peak(process) >= NOTABLE_BYTES &&
	       !(inquiry->model->recording.flags & MT_TRACE_ARTIFACT) &&
	       !has_oom_kill(inquiry->model, process);
}

/* The largest of them. */
static void add_fatal_signal(struct inquiry *inquiry)
{
	struct finding finding = { .kind = FOUND_SIGNAL };

	vec_for_each(process, &inquiry->model->processes) {
		if (!died_of_signal(inquiry->model, *process) &&
		    !may_have_been_killed(inquiry, *process))
			continue;
		finding.count += (*process)->count;
		if (process_peak(*process) >= finding.bytes) {
			finding.process = *process;
			finding.bytes = process_peak(*process);
		}
	}
	if (!finding.process)
		return;
	blame_largest_line(inquiry, &finding);
	vec_push(&inquiry->findings, finding);
}

static void add_bad_frees(struct inquiry *inquiry)
{
	struct finding finding = { .kind = FOUND_BAD_FREE };

	/* Where calls were lost, frees go unmatched through no fault of the program. */
	if (!is_complete(inquiry->model))
		return;
	vec_for_each(site, &inquiry->model->sites) {
		u64 count = site->misuses[DOUBLE_FREE] + site->misuses[INVALID_FREE];

		if (count > finding.count) {
			finding.count = count;
			finding.process = site_process(inquiry->model, site);
			finding.stack = site->key.stack;
		}
	}
	if (finding.count)
		vec_push(&inquiry->findings, finding);
}

/* A program that survives a failure goes on, and one that does not stops, so the last matters. */
void find_deaths(struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;

	if (model->oom_kills.count)
		add_oom_kill(inquiry, &model->oom_kills.at[model->oom_kills.count - 1]);
	if (model->failures.count)
		add_failure(inquiry, &model->failures.at[model->failures.count - 1]);
	add_fatal_signal(inquiry);
	add_bad_frees(inquiry);
}
