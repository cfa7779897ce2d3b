// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/oom.h"

#include <signal.h>
#include <sys/wait.h>

#define MAX_PROCESSES 3
#define MAX_STACKS 2
#define NOTABLE_BYTES (1 << 20)
/* A quarter of a process's growth is a large share, and a twentieth makes a stack worth naming. */
#define LARGE_SHARE_DIVISOR 4
#define NOTABLE_SHARE_DIVISOR 20
#define READERS_SHARE_DIVISOR 10

/* The two moments that are compared, and how sites are added up for it. */
struct period {
	const u32 *stand_ins;
	size_t before, after;
	bool from_start; /* it begins before the first moment, and so @before is 0 */
};

static s64 level_at(const track_list *tracks, size_t index, size_t moment)
{
	s64 levels[MAX_MOMENTS];

	track_levels(tracks, index, levels);
	return levels[moment];
}

/* For a level that began at zero within the recording. */
static s64 gain(const track_list *tracks, size_t index, const struct period *period)
{
	s64 levels[MAX_MOMENTS];

	track_levels(tracks, index, levels);
	if (period->from_start)
		return levels[period->after];
	return levels[period->after] - levels[period->before];
}

/* For a level that is older than the recording: what it had when first read is no growth. */
static s64 gain_since_first_reading(const track_list *tracks, size_t index,
				    const struct period *period)
{
	s64 levels[MAX_MOMENTS];
	size_t before = period->before;

	track_levels(tracks, index, levels);
	while (before < period->after && !levels[before])
		before++;
	return levels[period->after] - levels[before];
}

/* Replace the process's stacks with those that grew in @series. Returns how much they grew. */
static s64 list_stacks(struct grown_process *grown, const struct history *history,
		       enum series series, const struct period *period)
{
	track_list tracks = history_tracks(history, series, period->stand_ins);
	s64 total = 0;
	size_t i;

	grown->stacks.count = 0;
	for (i = 0; i < tracks.count; i++) {
		struct growth growth = growth_of_site(history->model, i);

		if (growth.process != grown->process || growth.pool)
			continue;
		growth.series = series;
		growth.bytes = gain(&tracks, i, period);
		if (growth.bytes <= grown->grew / NOTABLE_SHARE_DIVISOR)
			continue;
		total = (s64)min(total + growth.bytes, MAX_ADDRESS);
		vec_push(&grown->stacks, growth);
	}
	tracks_free(&tracks);
	return total;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;

	return compare(b->bytes, a->bytes);
}

/* By heap blocks, mappings or page faults: the first of these to explain a large share. */
static void find_stacks(struct grown_process *grown, const struct history *history,
			const struct period *period)
{
	enum series series;

	for (series = SERIES_LIVE; series <= SERIES_FAULTED; series++) {
		s64 explained = list_stacks(grown, history, series, period);

		if (explained > grown->grew / LARGE_SHARE_DIVISOR)
			break;
	}
	vec_sort(&grown->stacks, compare_stacks);
	grown->stacks.count = min(grown->stacks.count, MAX_STACKS);
}

/* A process whose cgroup is not known may be in any. */
static bool may_be_within(const char *cgroup, const char *ancestor)
{
	char next;

	if (!*cgroup)
		return true;
	if (!starts_with(cgroup, ancestor))
		return false;
	next = cgroup[strlen(ancestor)];
	return next == '\0' || next == '/';
}

static struct grown_process measure_process(const struct process *process, const track_list *tracks,
					    const struct period *period)
{
	struct grown_process grown = { .process = process };
	bool was_attached_to = process->earlier_peak_rss == UNKNOWN_PEAK_RSS;

	grown.rss = level_at(tracks, process->index, period->after);
	if (was_attached_to)
		grown.grew = gain_since_first_reading(tracks, process->index, period);
	else
		grown.grew = gain(tracks, process->index, period);
	return grown;
}

static int compare_processes(const void *left, const void *right)
{
	const struct grown_process *a = left, *b = right;

	return compare(b->grew, a->grew);
}

static void find_processes(struct oom_cause *cause, const struct history *history,
			   const struct oom_kill *kill, const struct period *period)
{
	const struct process *victim = process_at(history->model, kill->pid, kill->time);
	track_list tracks = history_tracks(history, SERIES_RSS, NULL);

	vec_for_each(process, &history->model->processes) {
		struct grown_process grown;

		if (victim && strcmp(victim->origin.host, (*process)->origin.host) != 0)
			continue;
		/* The victim was there, even if it moved in after its cgroup was last read. */
		if ((*process)->pid != kill->pid &&
		    !may_be_within((*process)->cgroup, kill->cgroup))
			continue;
		grown = measure_process(*process, &tracks, period);
		if (grown.grew >= NOTABLE_BYTES)
			vec_push(&cause->processes, grown);
	}
	tracks_free(&tracks);
	vec_sort(&cause->processes, compare_processes);
}

/* @first_reading is the level when the recording began. */
static s64 cgroup_gain(const struct history *history, enum series series, size_t index,
		       u64 first_reading, const struct period *period)
{
	track_list tracks = history_tracks(history, series, NULL);
	s64 grew = gain(&tracks, index, period);

	tracks_free(&tracks);
	if (period->from_start)
		grew -= (s64)min(first_reading, MAX_ADDRESS);
	return grew;
}

static bool is_large_share(const struct oom_cause *cause, s64 grew)
{
	s64 most_by_a_process = cause->processes.count ? cause->processes.at[0].grew : 0;

	return grew >= NOTABLE_BYTES && grew >= most_by_a_process / LARGE_SHARE_DIVISOR;
}

static void find_growth_outside_processes(struct oom_cause *cause, const struct history *history,
					  const struct oom_kill *kill, const struct period *period)
{
	const struct model *model = history->model;
	size_t i;

	for (i = 0; i < model->cgroups.count; i++) {
		const struct cgroup_memory *cgroup = &model->cgroups.at[i];
		s64 shared, slab;

		if (cgroup->path != kill->cgroup)
			continue;
		shared = cgroup_gain(history, SERIES_SHARED, i, cgroup->first.shared, period);
		slab = cgroup_gain(history, SERIES_SLAB, i, cgroup->first.slab, period);
		cause->shared_grew = is_large_share(cause, shared) ? shared : 0;
		cause->slab_grew = is_large_share(cause, slab) ? slab : 0;
	}
}

/* A cgroup that filled quickly may have no census from before, but its processes have a history. */
static u64 weight_of_namesakes(const struct oom_cause *cause)
{
	u64 grew = 0;

	vec_for_each(grown, &cause->processes)
		if (!strcmp(grown->process->name, cause->culprit.owner->name))
			grew += grown->grew;
	return max(culprit_weight(&cause->culprit), min(grew, cause->culprit.bytes));
}

/*
 * Shared memory that a process has mapped is in both, and the process has a line, so it is favoured.
 * With the heap recorded, that line is the answer, whatever other processes hold.
 */
static void find_culprit(struct oom_cause *cause, const struct model *model,
			 const struct oom_kill *kill)
{
	const struct grown_process *first = cause->processes.count ? cause->processes.at : NULL;
	const char *suspect = first ? first->process->name : kill->name;
	struct culprit own = { .grew = first ? first->grew : 0 };
	u64 favoured = own.grew + own.grew / LARGE_SHARE_DIVISOR;

	own.bytes = first ? (u64)first->rss : kill->rss;
	cause->culprit = culprit_of_kill(model, kill,
					 recording_has_heap(&model->recording) ? NULL : suspect);
	if (cause->culprit.census && cause->culprit.use == MT_USE_PROCESSES) {
		cause->is_culprits_fault = weight_of_namesakes(cause) > culprit_weight(&own);
		if (cause->is_culprits_fault)
			return;
		cause->culprit = culprit_of_kill(model, kill, NULL);
	}
	cause->is_culprits_fault = culprit_weight(&cause->culprit) > favoured;
}

struct oom_cause find_oom_cause(const struct history *history, const struct oom_kill *kill,
				const u32 *stand_ins)
{
	const struct process *victim = process_at(history->model, kill->pid, kill->time);
	size_t until_kill = moments_until(history, kill->time);
	size_t until_period = moments_until(history, less(kill->time, KILL_LOOK_BACK));
	struct oom_cause cause = { .victim_swap = victim ? victim->rss.swap : 0 };
	struct period period = { .stand_ins = stand_ins };

	if (!until_kill) {
		find_culprit(&cause, history->model, kill);
		return cause;
	}
	period.after = until_kill - 1;
	if (until_period) {
		period.before = until_period - 1;
		cause.since = history->moments.at[period.before].time;
	} else {
		period.from_start = true;
		/* A recording may start at time 0, which would read as having no history. */
		cause.since = max(history->model->recording.started, 1);
	}
	find_processes(&cause, history, kill, &period);
	find_growth_outside_processes(&cause, history, kill, &period);
	find_culprit(&cause, history->model, kill);
	cause.processes.count = min(cause.processes.count, MAX_PROCESSES);
	vec_for_each(grown, &cause.processes)
		find_stacks(grown, history, &period);
	return cause;
}

void oom_cause_free(struct oom_cause *cause)
{
	vec_for_each(grown, &cause->processes)
		vec_free(&grown->stacks);
	vec_free(&cause->processes);
}

bool reader_took_much(const struct oom_kill *kill)
{
	return kill->limit && kill->reader_bytes > kill->limit / READERS_SHARE_DIVISOR;
}

bool has_oom_kill(const struct model *model, const struct process *process)
{
	vec_for_each(kill, &model->oom_kills)
		if (kill->pid == process->pid && kill->time >= process->started)
			return true;
	return false;
}

bool died_of_signal(const struct model *model, const struct process *process)
{
	int signal = WTERMSIG(process->status);

	if (process->state != PROCESS_EXITED || process->status == MT_STATUS_UNKNOWN)
		return false;
	if (WIFEXITED(process->status) || has_oom_kill(model, process))
		return false;
	/* These are how programs are ordinarily stopped. */
	return signal != SIGTERM && signal != SIGINT && signal != SIGPIPE;
}
