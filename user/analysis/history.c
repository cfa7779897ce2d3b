// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/history.h"

#define KEPT_KILLS 16

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return compare(a->series, b->series) ?: compare(a->index, b->index);
}

static void merge_into(struct moment_changes *to, struct moment_changes *from)
{
	size_t count = 0;

	vec_for_each(change, &from->changes)
		vec_push(&to->changes, *change);
	vec_free(&from->changes);
	vec_sort(&to->changes, compare_changes);
	vec_for_each(change, &to->changes) {
		struct change *last = count ? &to->changes.at[count - 1] : NULL;

		if (last && !compare_changes(last, change))
			last->amount = (s64)((u64)last->amount + change->amount);
		else
			to->changes.at[count++] = *change;
		count -= !to->changes.at[count - 1].amount;
	}
	to->changes.count = count;
}

static void thin_out(struct history *history)
{
	struct moment_changes *moments = history->moments.at;
	size_t i, count = 0, kills = 0;

	for (i = history->moments.count; i--;)
		moments[i].is_kill &= moments[i].is_kill && ++kills <= KEPT_KILLS;
	for (i = 0; i < history->moments.count; i++) {
		if (i % 2 && !moments[i].is_kill && i + 1 < history->moments.count)
			merge_into(&moments[i + 1], &moments[i]);
		else
			moments[count++] = moments[i];
	}
	history->moments.count = count;
	history->interval = min(2 * history->interval, MAX_TIME);
}

static struct moment_changes *add_moment(struct history *history, u64 time)
{
	if (history->moments.count == MAX_MOMENTS)
		thin_out(history);
	vec_push(&history->moments, (struct moment_changes){ time });
	return &history->moments.at[history->moments.count - 1];
}

static void set_level(struct history *history, enum series series, u32 index, u64 level)
{
	u64 *last = vec_reach(&history->levels[series], index);

	if (level != *last)
		vec_push(&history->moments.at[history->moments.count - 1].changes,
			 (struct change){ series, index, (s64)(level - *last) });
	*last = level;
}

/* @twin is @process as @from has it. */
static void read_process(struct history *history, const struct process *process,
			 const struct model *from, const struct process *twin)
{
	bool alive = twin->users;

	set_level(history, SERIES_RSS, process->index, alive ? rss_total(&twin->rss) : 0);
	vec_for_each(position, &twin->sites) {
		const struct site *site = &from->sites.at[*position];
		struct site_key key = { process->index, site->key.tid, site->key.stack,
					site->key.pool };
		u32 id = twin == process ?
				 *position + 1 :
				 intern_find(&history->model->site_keys, &key, sizeof(key));

		if (!id)
			continue;
		set_level(history, SERIES_LIVE, id - 1, alive ? site->live : 0);
		set_level(history, SERIES_MAPPED, id - 1, alive ? site->mapped : 0);
		set_level(history, SERIES_FAULTED, id - 1,
			  site->faults * from->recording.fault_period * PAGE_BYTES);
	}
}

static u64 identity_of(const struct process *process)
{
	return mt_hash(mt_hash(0, process->pid), process->started);
}

static void read_levels(struct history *history, const struct model *from)
{
	const struct model *model = history->model;
	struct map processes = {};

	vec_for_each(process, &model->processes) {
		if (from == model)
			read_process(history, *process, model, *process);
		else
			map_set_pointer(&processes, identity_of(*process), *process);
	}
	vec_for_each(twin, &from->processes)
		if (map_get(&processes, identity_of(*twin)))
			read_process(history, map_get_pointer(&processes, identity_of(*twin)), from,
				     *twin);
	map_free(&processes);
	/* Groups are only ever added, so their indexes agree. */
	vec_for_each(group, &from->cgroups) {
		set_level(history, SERIES_SHARED, group - from->cgroups.at, group->last.shared);
		set_level(history, SERIES_SLAB, group - from->cgroups.at, group->last.slab);
	}
}

void history_add(struct history *history, const struct model *snapshot)
{
	add_moment(history, snapshot->recording.ended);
	read_levels(history, snapshot);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct history *history = container_of(sink, struct history, sink);
	bool restoring = event->time == history->model->restored_at;

	if (likely(event->time < history->due && event->type != MT_OOM))
		return 0;
	/* Nothing is known of the time before the first event or the checkpoint. */
	if (!history->model->processes.count || restoring)
		return 0;
	/* Quiet times get their moments too, so that all are evenly spaced. */
	for (; history->due && history->due + history->interval <= event->time;
	     history->due += history->interval)
		add_moment(history, history->due);
	add_moment(history, event->time)->is_kill = event->type == MT_OOM;
	read_levels(history, history->model);
	history->due = event->time + history->interval;
	return 0;
}

void history_init(struct history *history, const struct model *model)
{
	*history = (struct history){ { put }, model, .interval = MILLISECOND };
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

track_list history_tracks(const struct history *history, enum series series, const u32 *track_of)
{
	track_list tracks = {};

	vec_for_each(moment, &history->moments) {
		u32 index = moment - history->moments.at;

		vec_for_each(change, &moment->changes) {
			track *to;

			if (change->series != series)
				continue;
			to = vec_reach(&tracks, track_of ? track_of[change->index] : change->index);
			if (!to->count || to->at[to->count - 1].index != index)
				vec_push(to, (struct change){ series, index });
			to->at[to->count - 1].amount =
				(s64)((u64)to->at[to->count - 1].amount + change->amount);
		}
	}
	return tracks;
}

void track_levels(const track_list *tracks, size_t index, s64 levels[MAX_MOMENTS])
{
	u64 level = 0;
	size_t i;

	memset(levels, 0, MAX_MOMENTS * sizeof(*levels));
	if (index >= tracks->count)
		return;
	vec_for_each(change, &tracks->at[index])
		levels[change->index] = change->amount;
	for (i = 0; i < MAX_MOMENTS; i++) {
		level += levels[i];
		levels[i] = (s64)min(level, MAX_ADDRESS);
	}
}

void tracks_free(track_list *tracks)
{
	vec_for_each(item, tracks)
		vec_free(item);
	vec_free(tracks);
}
