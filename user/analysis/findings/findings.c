// SPDX-License-Identifier: GPL-2.0-or-later
/* Ranking the findings, choosing those that fit, and closing the list. */
#include "analysis/findings/internal.h"
#include "analysis/frames.h"
#include "analysis/oom.h"

/* So many of each kind are chosen before size alone decides, so that a slow leak is not crowded out. */
#define SURE_OF_EACH_KIND 2
/* What is this many times smaller than the largest finding must go on growing, or have an own line. */
#define NOISE_RATIO 20
/* What a program still held as it exited may have been meant, but what it had lost never is. */
#define LOST_WEIGHT 1000

const char *finding_kind_name(enum finding_kind kind)
{
	static const char *const names[NR_FINDING_KINDS] = {
		[FOUND_OOM_KILL] = "oom_kill", [FOUND_FAILURE] = "failed_allocation",
		[FOUND_SIGNAL] = "signal",     [FOUND_PEAK] = "peak",
		[FOUND_GROWTH] = "growth",     [FOUND_LEAK] = "leak",
		[FOUND_LIVE] = "live",	       [FOUND_RETAINED] = "retained",
		[FOUND_NO_SITE] = "no_site",   [FOUND_BAD_FREE] = "bad_free",
		[FOUND_UNKNOWN] = "unknown",   [FOUND_NOTHING] = "nothing",
		[FOUND_IMPORTS] = "imports",   [FOUND_KERNEL] = "kernel",
		[FOUND_LOST] = "lost",	       [FOUND_HELD] = "held",
	};

	return names[kind];
}

/* Growth that was never undone counts as an hour of it, if its rate is known. */
static u64 weight_of(const struct finding *finding)
{
	bool is_kept = finding->kind == FOUND_GROWTH && finding->live >= finding->bytes / 2 &&
		       !finding->asked_for;

	if (finding->kind == FOUND_LOST && ran_to_its_end(finding->process))
		return min(finding->bytes, MAX_ADDRESS / LOST_WEIGHT) * LOST_WEIGHT;
	if ((is_kept || finding->kept_growing) && growth_has_rate(&finding->growth))
		return max(finding->bytes, growth_rate(&finding->growth));
	return finding->bytes;
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (!is_ranked_by_bytes(a) || !is_ranked_by_bytes(b))
		return compare(a->kind, b->kind);
	if (weight_of(a) != weight_of(b))
		return compare(weight_of(b), weight_of(a));
	return compare(a->kind, b->kind) ?: compare(a->stack, b->stack);
}

static bool has_own_line(const struct model *model, u32 stack)
{
	frame_list frames = {};
	const struct frame *frame;
	bool is_own;

	list_frames(&model->catalog, stack, &frames);
	frame = &frames.at[naming_frame(&frames)];
	is_own = is_own_line(frame) || is_own_script(frame) || is_drivers_frame(frame);
	vec_free(&frames);
	return is_own;
}

static bool is_lasting_growth(const struct finding *finding)
{
	if (finding->culprit.census)
		return finding->culprit.grew > finding->bytes / 2;
	return (finding->kind == FOUND_GROWTH || finding->kept_growing) &&
	       (finding->process->state == PROCESS_RUNNING || growth_has_rate(&finding->growth));
}

static void drop_noise(const struct model *model, finding_list *findings)
{
	size_t kept = 0;
	u64 largest = 0;

	vec_for_each(finding, findings) {
		bool may_be_noise = is_ranked_by_bytes(finding) && !is_lasting_growth(finding) &&
				    finding->kind != FOUND_BAD_FREE && finding->kind != FOUND_LOST;

		if (is_ranked_by_bytes(finding))
			largest = max(largest, finding->bytes);
		if (may_be_noise && finding->bytes < largest / NOISE_RATIO &&
		    !has_own_line(model, finding->stack))
			continue;
		findings->at[kept] = *finding;
		kept++;
	}
	findings->count = kept;
}

/* Choose, in order, those that are among the first @per_kind of their kind. Returns the room left. */
static size_t choose(const finding_list *findings, bool *chosen, size_t per_kind, size_t room)
{
	size_t seen[NR_FINDING_KINDS] = {};
	size_t i;

	for (i = 0; i < findings->count && room; i++) {
		seen[findings->at[i].kind]++;
		if (chosen[i] || seen[findings->at[i].kind] > per_kind)
			continue;
		chosen[i] = true;
		room--;
	}
	return room;
}

static void keep_leading(finding_list *findings, size_t limit)
{
	autofree bool *chosen = zalloc(findings->count * sizeof(*chosen));
	size_t i, kept = 0, room = limited(findings->count, limit);

	for (i = 1; i <= SURE_OF_EACH_KIND; i++)
		room = choose(findings, chosen, i, room);
	choose(findings, chosen, SIZE_MAX, room);
	for (i = 0; i < findings->count; i++) {
		if (!chosen[i])
			continue;
		findings->at[kept] = findings->at[i];
		kept++;
	}
	findings->count = kept;
}

/* Every program has a peak, one that runs has live blocks, and one in Python has imports. */
static bool has_fault(const finding_list *findings)
{
	vec_for_each(finding, findings)
		if (finding->kind != FOUND_PEAK && finding->kind != FOUND_LIVE &&
		    finding->kind != FOUND_IMPORTS &&
		    (finding->kind != FOUND_HELD || finding->kept_growing))
			return true;
	return false;
}

static bool has_lost_events(const struct recording *recording)
{
	return recording->lost[MT_LOSS_HEAP] || recording->lost[MT_LOSS_MAPPING];
}

/* Then a recording of the heap would not help. */
static bool leads_with_other_memory(const finding_list *findings)
{
	const struct finding *first = findings->at;

	return findings->count && (first->kind == FOUND_KERNEL ||
				   (first->culprit.census && !is_of_processes(first->culprit.use)));
}

/* Returns false if nothing keeps it from being sure. */
static bool find_doubt(const struct inquiry *inquiry, struct finding *finding)
{
	const struct model *model = inquiry->model;
	const struct process *process = finding->process;
	bool wants_heap = !leads_with_other_memory(&inquiry->findings);

	if (!is_complete(model))
		finding->obstacle = has_lost_events(&model->recording) ? EVENTS_LOST :
									 TRACE_INCOMPLETE;
	else if (wants_heap && !recording_has_heap(&model->recording))
		finding->obstacle = HEAP_UNRECORDED;
	else if (wants_heap && process && !can_judge_growth(inquiry->history, process))
		finding->obstacle = TOO_SHORT;
	else
		return false;
	/* What grew in a process that has ended shows as its peak or its leak. */
	return finding->obstacle != TOO_SHORT || lives_on(model, process);
}

/* Then its largest process is not worth a recording of the heap. */
static bool is_quiet_machine(const struct inquiry *inquiry)
{
	const struct model *model = inquiry->model;

	return !inquiry->findings.count && first_census(&model->censuses, "") &&
	       is_complete(model) && !recording_has_heap(&model->recording);
}

/* It is about the process of the first finding, or else the largest. */
static void close_list(struct inquiry *inquiry, bool is_faulty)
{
	const finding_list *findings = &inquiry->findings;
	struct finding finding = { .kind = FOUND_NOTHING, .count = findings->count };

	if (is_quiet_machine(inquiry)) {
		finding.obstacle = IN_USE;
		vec_push(&inquiry->findings, finding);
		return;
	}
	if (findings->count)
		finding.process = findings->at[0].process;
	if (!finding.process && inquiry->groups.count)
		finding.process = inquiry->groups.at[0].members.at[0];
	if (find_doubt(inquiry, &finding))
		finding.kind = FOUND_UNKNOWN;
	else if (is_faulty)
		return;
	else if (finding.process && !findings->count)
		place_finding(&finding, largest_holding(inquiry, finding.process, AT_PEAK));
	finding.live = inquiry->summary->totals[all_were_scanned(inquiry->model) ? LOST_SPACE :
										   LEAKED_SPACE];
	vec_push(&inquiry->findings, finding);
}

finding_list find_findings(const struct history *history, const struct summary *summary,
			   size_t limit, holder_list *holders)
{
	struct inquiry inquiry = { .model = history->model,
				   .history = history,
				   .summary = summary,
				   .groups = group_workers(history->model) };
	bool is_faulty;

	gather_holdings(&inquiry);
	find_deaths(&inquiry);
	find_lines(&inquiry);
	find_imports(&inquiry);
	find_parts(&inquiry);
	find_kernel_lines(&inquiry);
	find_owners(&inquiry);
	find_reach(&inquiry);
	vec_sort(&inquiry.findings, compare_findings);
	drop_noise(inquiry.model, &inquiry.findings);
	is_faulty = has_fault(&inquiry.findings);
	keep_leading(&inquiry.findings, limit);
	close_list(&inquiry, is_faulty);
	free_holdings(&inquiry);
	free_workers(&inquiry.groups);
	if (holders)
		*holders = inquiry.holders;
	else
		free_holders(&inquiry.holders);
	return inquiry.findings;
}
