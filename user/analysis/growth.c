// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/growth.h"

#define NR_WINDOWS 6
#define SHORTEST_LIFE SECOND
#define LOOK_BACK (600 * SECOND)
#define NOTABLE_BYTES (1 << 20)

/* The sites of a process that differ only in their thread. */
struct grouping {
	growth_list groups;
	u32 *group_of;
};

static struct grouping group_sites(const struct model *model)
{
	struct grouping grouping = { .group_of = zalloc(model->sites.count * sizeof(u32)) };
	struct intern keys = {};
	bool added;

	vec_for_each(site, &model->sites) {
		struct site_key key = site->key;

		key.tid = 0;
		grouping.group_of[site - model->sites.at] =
			intern(&keys, &key, sizeof(key), &added) - 1;
		if (added)
			vec_push(&grouping.groups,
				 (struct growth){ site_process(model, site), key.stack, key.pool });
	}
	intern_free(&keys);
	return grouping;
}

static void grouping_free(struct grouping *grouping)
{
	vec_free(&grouping->groups);
	free(grouping->group_of);
}

/* How many moments lie at or before @time. */
static size_t moments_until(const struct history *history, u64 time)
{
	const struct moment_changes *moment = vec_floor(&history->moments, time, time);

	return moment ? moment + 1 - history->moments.at : 0;
}

static s64 lowest(const s64 *levels, size_t first, size_t end)
{
	s64 low = levels[first];

	while (++first < end)
		low = levels[first] < low ? levels[first] : low;
	return low;
}

/*
 * Churn moves a level up and down, and a leak lifts its floor. So compare the
 * lowest levels of several windows, after warm-up and before any clean-up.
 */
static bool keeps_growing(const struct history *history, const s64 *levels, struct growth *growth)
{
	const struct process *process = growth->process;
	bool ended = process->state != PROCESS_RUNNING;
	u64 life = (ended ? process->ended : history->model->recording.ended) - process->started;
	size_t first = moments_until(history, process->started + life / 4);
	size_t end = moments_until(history, process->started + life - (ended ? life / 16 : 0));
	size_t i, count = min(end - first, NR_WINDOWS), rises = 0, starts[NR_WINDOWS + 1];
	s64 floors[NR_WINDOWS];
	double mean = 0;
	u64 took;

	if (life < SHORTEST_LIFE || count < 3)
		return false;
	for (i = 0; i <= count; i++)
		starts[i] = first + (end - first) * i / count;
	for (i = 0; i < count; i++) {
		floors[i] = lowest(levels, starts[i], starts[i + 1]);
		if (i && floors[i] < floors[i - 1])
			return false;
		rises += i && floors[i] > floors[i - 1];
	}
	for (i = first; i < starts[1]; i++)
		mean += (double)levels[i] / (double)(starts[1] - first);
	took = history->moments.at[starts[count - 1]].time - history->moments.at[first].time;
	growth->bytes = floors[count - 1] - floors[0];
	growth->per_hour = (double)growth->bytes * 3600 * SECOND / (double)max(took, MILLISECOND);
	return rises >= count / 2 && floors[count - 1] > floors[count - 3] &&
	       (double)floors[count - 1] > mean;
}

static int compare_rates(const void *a, const void *b)
{
	double left = ((const struct growth *)a)->per_hour,
	       right = ((const struct growth *)b)->per_hour;

	return (left < right) - (left > right);
}

/* An allocator's mappings grow because the heap does, which names the better line. */
static bool is_telling(const struct model *model, const struct growth *growth, enum series series)
{
	return series != SERIES_MAPPED || !(model->recording.flags & MT_TRACE_HEAP) ||
	       model->catalog.stacks.at[growth->stack].mapping_kind != MAPPED_BY_ALLOCATOR;
}

growth_list find_growing_sites(const struct history *history)
{
	struct grouping grouping = group_sites(history->model);
	s64 levels[MAX_MOMENTS];
	growth_list found = {};
	enum series series;
	size_t i;

	for (series = SERIES_LIVE; series <= SERIES_MAPPED; series++) {
		track_list tracks = history_tracks(history, series, grouping.group_of);

		for (i = 0; i < tracks.count && i < grouping.groups.count; i++) {
			struct growth growth = grouping.groups.at[i];

			if (tracks.at[i].count < 2 || !is_telling(history->model, &growth, series))
				continue;
			growth.series = series;
			track_levels(&tracks, i, levels);
			if (keeps_growing(history, levels, &growth))
				vec_push(&found, growth);
		}
		tracks_free(&tracks);
	}
	grouping_free(&grouping);
	vec_sort(&found, compare_rates);
	return found;
}

/* The moments that an inquest compares. */
struct stretch {
	size_t before, after;
	bool from_start; /* so that what was born since had nothing before */
};

/* What was there before it was first read has not grown. */
static s64 gain(const track_list *tracks, size_t index, struct stretch stretch, bool began_empty)
{
	s64 levels[MAX_MOMENTS];
	size_t before = stretch.before;

	track_levels(tracks, index, levels);
	if (began_empty && stretch.from_start)
		return levels[stretch.after];
	while (!began_empty && before < stretch.after && !levels[before])
		before++;
	return levels[stretch.after] - levels[before];
}

static int compare_bytes(const void *a, const void *b)
{
	return compare(((const struct growth *)b)->bytes, ((const struct growth *)a)->bytes);
}

/* Heap blocks, mappings or page faults: the first of these to explain a fair part. */
static void find_stacks(const struct history *history, struct stretch stretch,
			struct suspect *suspect)
{
	struct grouping grouping = group_sites(history->model);
	enum series series;
	s64 explained = 0;
	size_t i;

	for (series = SERIES_LIVE; series <= SERIES_FAULTED && explained <= suspect->grew / 4;
	     series++) {
		track_list tracks = history_tracks(history, series, grouping.group_of);

		suspect->stacks.count = explained = 0;
		for (i = 0; i < tracks.count && i < grouping.groups.count; i++) {
			struct growth growth = grouping.groups.at[i];

			growth.series = series;
			growth.bytes = growth.process == suspect->process && !growth.pool ?
					       gain(&tracks, i, stretch, true) :
					       0;
			if (growth.bytes <= suspect->grew / 20)
				continue;
			explained = (s64)min(explained + growth.bytes, MAX_ADDRESS);
			vec_push(&suspect->stacks, growth);
		}
		tracks_free(&tracks);
	}
	grouping_free(&grouping);
	vec_sort(&suspect->stacks, compare_bytes);
	suspect->stacks.count = min(suspect->stacks.count, MAX_SUSPECT_STACKS);
}

static bool is_within(const char *cgroup, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return !*cgroup ||
	       (starts_with(cgroup, ancestor) && (!cgroup[length] || cgroup[length] == '/'));
}

static int compare_suspects(const void *a, const void *b)
{
	return compare(((const struct suspect *)b)->grew, ((const struct suspect *)a)->grew);
}

static void find_suspects(const struct history *history, const struct oom_kill *kill,
			  struct stretch stretch, struct inquest *inquest)
{
	track_list tracks = history_tracks(history, SERIES_RSS, NULL);

	vec_for_each(entry, &history->model->processes) {
		const struct process *process = *entry;
		struct suspect suspect = { process };

		if (!is_within(process->cgroup, kill->cgroup))
			continue;
		suspect.grew = gain(&tracks, process->index, stretch,
				    process->earlier_peak_rss != UINT64_MAX);
		suspect.rss = gain(&tracks, process->index,
				   (struct stretch){ 0, stretch.after, true }, true);
		if (suspect.grew >= NOTABLE_BYTES)
			vec_push(&inquest->suspects, suspect);
	}
	tracks_free(&tracks);
	vec_sort(&inquest->suspects, compare_suspects);
	inquest->suspects.count = min(inquest->suspects.count, MAX_SUSPECTS);
	vec_for_each(suspect, &inquest->suspects)
		find_stacks(history, stretch, suspect);
}

static s64 outside_gain(const struct history *history, const struct oom_kill *kill,
			struct stretch stretch, enum series series, s64 inside)
{
	track_list tracks = history_tracks(history, series, NULL);
	s64 grew = 0;

	vec_for_each(group, &history->model->cgroups) {
		u64 first = series == SERIES_SHARED ? group->first.shared : group->first.slab;

		if (group->path == kill->cgroup)
			grew = gain(&tracks, group - history->model->cgroups.at, stretch, true) -
			       (stretch.from_start ? (s64)min(first, MAX_ADDRESS) : 0);
	}
	tracks_free(&tracks);
	return grew >= NOTABLE_BYTES && grew >= inside / 4 ? grew : 0;
}

struct inquest hold_inquest(const struct history *history, const struct oom_kill *kill)
{
	size_t known = moments_until(history, kill->time);
	size_t old = moments_until(history, kill->time - min(kill->time, LOOK_BACK));
	struct stretch stretch = { old - !!old, known - 1, !old };
	struct inquest inquest = {};
	s64 inside;

	if (!known)
		return inquest;
	inquest.since = old ? history->moments.at[old - 1].time :
			      max(history->model->recording.started, 1);
	find_suspects(history, kill, stretch, &inquest);
	inside = inquest.suspects.count ? inquest.suspects.at->grew : 0;
	inquest.shared_grew = outside_gain(history, kill, stretch, SERIES_SHARED, inside);
	inquest.slab_grew = outside_gain(history, kill, stretch, SERIES_SLAB, inside);
	return inquest;
}

void inquest_free(struct inquest *inquest)
{
	vec_for_each(suspect, &inquest->suspects)
		vec_free(&suspect->stacks);
	vec_free(&inquest->suspects);
}
