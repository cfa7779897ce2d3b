// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/history.h"

/* Only the moments of the last kills are spared, or a storm of kills would leave none to thin out. */
#define SPARED_OOM_KILLS 16
#define FIRST_INTERVAL MILLISECOND
/* Each moment costs a pass over the sites, which a recording has less time for. */
#define FIRST_LIVE_INTERVAL (16 * MILLISECOND)
/* A site takes about 25 ns, so with this much between passes they take a twentieth of the time. */
#define LIVE_INTERVAL_PER_SITE 500

static int compare_changes(const void *left, const void *right)
{
	const struct level_change *a = left, *b = right;

	return compare(a->series, b->series) ?: compare(a->index, b->index);
}

/* Leave one change for each level, and none for a level whose changes cancel out. */
static void add_up_changes(struct history_moment *moment)
{
	struct level_change *kept = moment->changes.at;
	size_t count = 0;

	vec_sort(&moment->changes, compare_changes);
	vec_for_each(change, &moment->changes) {
		if (count && compare_changes(&kept[count - 1], change) == 0) {
			kept[count - 1].amount =
				wrapping_add(kept[count - 1].amount, change->amount);
		} else {
			kept[count] = *change;
			count++;
		}
		if (!kept[count - 1].amount)
			count--;
	}
	moment->changes.count = count;
}

static void merge_moment(struct history_moment *to, struct history_moment *from)
{
	vec_for_each(change, &from->changes)
		vec_push(&to->changes, *change);
	vec_free(&from->changes);
	add_up_changes(to);
}

static void stop_sparing_old_kills(struct history *history)
{
	size_t kills = 0;
	size_t i;

	for (i = history->moments.count; i > 0; i--) {
		struct history_moment *moment = &history->moments.at[i - 1];

		if (!moment->is_oom_kill)
			continue;
		kills++;
		if (kills > SPARED_OOM_KILLS)
			moment->is_oom_kill = false;
	}
}

static void thin_out(struct history *history)
{
	struct history_moment *moments = history->moments.at;
	size_t kept = 0;
	size_t i;

	stop_sparing_old_kills(history);
	for (i = 0; i < history->moments.count; i++) {
		bool is_last = i + 1 == history->moments.count;

		if (i % 2 == 0 || is_last || moments[i].is_oom_kill) {
			moments[kept] = moments[i];
			kept++;
		} else {
			merge_moment(&moments[i + 1], &moments[i]);
		}
	}
	history->moments.count = kept;
	history->interval = min(2 * history->interval, MAX_TIME);
}

static struct history_moment *add_moment(struct history *history, u64 time)
{
	struct history_moment *moment;

	if (history->moments.count == MAX_MOMENTS)
		thin_out(history);
	moment = vec_add(&history->moments);
	moment->time = time;
	return moment;
}

/* At the last moment. */
static void set_level(struct history *history, enum series series, u32 index, u64 level)
{
	struct history_moment *moment = &history->moments.at[history->moments.count - 1];
	u64 *last = vec_reach(&history->levels[series], index);
	struct level_change change = { .series = series,
				       .index = index,
				       .amount = (s64)(level - *last) };

	if (change.amount)
		vec_push(&moment->changes, change);
	*last = level;
}

/* @site is in @from. @index is that of the same site in the history's model. */
static void read_site(struct history *history, u32 index, const struct model *from,
		      const struct site *site)
{
	bool is_live = has_live_space(site_process(from, site));
	u64 faulted = site->faults * bytes_a_fault_sample(&from->recording);

	set_level(history, SERIES_LIVE, index, is_live ? site->live : 0);
	set_level(history, SERIES_MAPPED, index, is_live ? site->mapped : 0);
	set_level(history, SERIES_FAULTED, index, faulted);
}

static void read_rss(struct history *history, u32 index, const struct process *process)
{
	struct rss rss = has_live_space(process) ? process->rss : (struct rss){};

	set_level(history, SERIES_RSS, index, rss_and_swap(&rss));
	set_level(history, SERIES_RSS_FILE, index, rss.file);
	set_level(history, SERIES_RSS_SHARED, index, rss.shared);
	set_level(history, SERIES_SWAP, index, rss.swap);
}

/* A cgroup keeps its index in every snapshot, until a new one takes over that of a stale one. */
static void read_cgroups(struct history *history, const struct model *from)
{
	size_t i;

	for (i = 0; i < from->cgroups.count; i++) {
		set_level(history, SERIES_SHARED, i, from->cgroups.at[i].last.shared);
		set_level(history, SERIES_SLAB, i, from->cgroups.at[i].last.slab);
	}
}

static void read_model(struct history *history)
{
	const struct model *model = history->model;

	vec_for_each(entry, &model->processes) {
		const struct process *process = *entry;

		read_rss(history, process->index, process);
		vec_for_each(index, &process->sites)
			read_site(history, *index, model, &model->sites.at[*index]);
	}
	read_cgroups(history, model);
}

/* @earlier is in @snapshot. @index is that of the same process in the history's model. */
static void read_earlier_process(struct history *history, u32 index, const struct model *snapshot,
				 const struct process *earlier)
{
	read_rss(history, index, earlier);
	vec_for_each(site_index, &earlier->sites) {
		const struct site *site = &snapshot->sites.at[*site_index];
		struct site_key key = site->key;
		u32 id;

		key.process = index;
		id = intern_find(&history->model->site_keys, &key, sizeof(key));
		if (id)
			read_site(history, id - 1, snapshot, site);
	}
}

/* A process's index differs from one snapshot to the next, but these do not. */
static u64 identity_of(const struct process *process)
{
	return mt_hash(mt_hash(0, process->pid), process->started);
}

static void read_snapshot(struct history *history, const struct model *snapshot)
{
	struct map processes = {}; /* the model's, by identity */

	vec_for_each(process, &history->model->processes)
		map_set_pointer(&processes, identity_of(*process), *process);
	vec_for_each(earlier, &snapshot->processes) {
		const struct process *process = map_get_pointer(&processes, identity_of(*earlier));

		if (process)
			read_earlier_process(history, process->index, snapshot, *earlier);
	}
	map_free(&processes);
	read_cgroups(history, snapshot);
}

void history_add(struct history *history, const struct model *snapshot)
{
	add_moment(history, snapshot->recording.ended);
	if (snapshot == history->model)
		read_model(history);
	else
		read_snapshot(history, snapshot);
}

/* Times without events get their moments too, so that all are evenly spaced. */
static void add_quiet_moments(struct history *history, u64 now)
{
	while (history->due && history->due + history->interval <= now) {
		add_moment(history, history->due);
		history->due += history->interval;
	}
}

static void take_moment(struct history *history, u64 time, bool is_oom_kill)
{
	add_moment(history, time)->is_oom_kill = is_oom_kill;
	read_model(history);
}

/* A trace without events has the moments of its recording. Those of a job must be evened out. */
static bool brings_its_moments(const struct recording *recording)
{
	return recording_lacks_events(recording) && !(recording->flags & MT_TRACE_MERGED);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct history *history = container_of(sink, struct history, sink);
	const struct recording *recording = &history->model->recording;

	if (likely(event->time < history->due && event->type != MT_OOM))
		return 0;
	if (brings_its_moments(recording)) {
		if (event->type == MT_MOMENT)
			take_moment(history, event->time, event->arg.moment.is_oom_kill);
		return 0;
	}
	if (!levels_are_whole(recording, event))
		return 0;
	/* Nothing is known before the first process, or while a checkpoint is being restored. */
	if (!history->model->processes.count || event->time == history->model->restored_at)
		return 0;
	add_quiet_moments(history, event->time);
	take_moment(history, event->time, event->type == MT_OOM);
	if (history->is_live)
		history->interval = max(history->interval,
					LIVE_INTERVAL_PER_SITE * history->model->sites.count);
	history->due = event->time + history->interval;
	return 0;
}

void history_init(struct history *history, const struct model *model)
{
	*history = (struct history){ .sink.put = put, .model = model, .interval = FIRST_INTERVAL };
}

static void renumber_levels(struct history *history, enum series series, const u32 *indexes)
{
	__typeof__(history->levels[0]) levels = {};
	size_t i;

	for (i = 0; i < history->levels[series].count; i++)
		*vec_reach(&levels, indexes[i]) += history->levels[series].at[i];
	vec_free(&history->levels[series]);
	history->levels[series] = levels;
}

static void renumber(struct renumbering *renumbering, const u32 *processes, const u32 *sites)
{
	struct history *history = container_of(renumbering, struct history, renumbering);
	const u32 *indexes[NR_SERIES] = {
		[SERIES_LIVE] = sites,	       [SERIES_MAPPED] = sites,
		[SERIES_FAULTED] = sites,      [SERIES_RSS] = processes,
		[SERIES_RSS_FILE] = processes, [SERIES_RSS_SHARED] = processes,
		[SERIES_SWAP] = processes,
	};
	enum series series;

	vec_for_each(moment, &history->moments)
		vec_for_each(change, &moment->changes)
			if (indexes[change->series])
				change->index = indexes[change->series][change->index];
	for (series = 0; series < NR_SERIES; series++)
		if (indexes[series])
			renumber_levels(history, series, indexes[series]);
}

void history_init_folding(struct history *history, struct model *model, bool is_live)
{
	history_init(history, model);
	history->is_live = is_live;
	history->renumbering =
		(struct renumbering){ .apply = renumber, .next = model->renumbering };
	model->renumbering = &history->renumbering;
}

void history_init_live(struct history *history, struct model *model)
{
	history_init_folding(history, model, true);
	history->interval = FIRST_LIVE_INTERVAL;
}

void history_free(struct history *history)
{
	enum series series;

	vec_for_each(moment, &history->moments)
		vec_free(&moment->changes);
	vec_free(&history->moments);
	for (series = 0; series < NR_SERIES; series++)
		vec_free(&history->levels[series]);
}

size_t moments_until(const struct history *history, u64 time)
{
	const struct history_moment *last = vec_floor(&history->moments, time, time);

	return last ? last - history->moments.at + 1 : 0;
}

/* Moments come in order. */
static void add_step(track *steps, u32 moment, s64 amount)
{
	struct track_step *last = steps->count ? &steps->at[steps->count - 1] : NULL;

	if (last && last->moment == moment)
		last->amount = wrapping_add(last->amount, amount);
	else
		vec_push(steps, (struct track_step){ .moment = moment, .amount = amount });
}

track_list history_tracks(const struct history *history, enum series series, const u32 *track_of)
{
	track_list tracks = {};
	u32 moment;

	for (moment = 0; moment < history->moments.count; moment++) {
		vec_for_each(change, &history->moments.at[moment].changes) {
			u32 index;

			if (change->series != series)
				continue;
			index = track_of ? track_of[change->index] : change->index;
			add_step(vec_reach(&tracks, index), moment, change->amount);
		}
	}
	return tracks;
}

void track_levels(const track_list *tracks, size_t index, s64 levels[MAX_MOMENTS])
{
	s64 amounts[MAX_MOMENTS] = {};
	u64 level = 0;
	size_t i;

	if (index < tracks->count)
		vec_for_each(step, &tracks->at[index])
			amounts[step->moment] = step->amount;
	for (i = 0; i < MAX_MOMENTS; i++) {
		level += amounts[i];
		levels[i] = (s64)min(level, MAX_ADDRESS);
	}
}

void tracks_free(track_list *tracks)
{
	vec_for_each(steps, tracks)
		vec_free(steps);
	vec_free(tracks);
}
