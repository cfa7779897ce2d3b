// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Churn moves a level up and down, and a leak lifts its floor. So the steady part of a process's
 * life is divided into windows, and the lowest levels of the windows are compared.
 */
#include "analysis/growth.h"

#include <math.h>

#define MIN_WINDOWS 3
#define MAX_WINDOWS 6
#define SHORTEST_LIFE SECOND
/* The first quarter of a life is taken for warm-up, and the last sixteenth for clean-up. */
#define WARM_UP_DIVISOR 4
#define CLEAN_UP_DIVISOR 16
/* A site may be cleaned up sooner, within the last quarter. */
#define LONG_CLEAN_UP_DIVISOR 4
/* What began late is looked for in the last quarter, and must pass all earlier levels by this. */
#define LATE_DIVISOR 4
#define NOTABLE_LATE_BYTES (1 << 20)
/* A level that changed only once has not kept growing. */
#define MIN_STEPS 2
#define SECONDS_PER_HOUR 3600
#define HIGHEST_RATE 0x1p62

struct windows {
	bool is_late;
	u64 summit; /* the time from which the level is cleaned up, or 0 */
	u64 life;
	size_t count;
	size_t starts[MAX_WINDOWS + 1]; /* moments; the last is the end of the last window */
	s64 floors[MAX_WINDOWS];
};

struct growth growth_of_site(const struct model *model, u32 index)
{
	const struct site *site = &model->sites.at[index];

	return (struct growth){ .process = site_process(model, site),
				.site = index,
				.stack = site->key.stack,
				.pool = site->key.pool };
}

s64 growth_rate(const struct growth *growth)
{
	return (s64)fmin(growth->per_hour, HIGHEST_RATE);
}

/* Returns false if the process's life is too short to judge. */
static bool place_windows(struct windows *windows, const struct history *history,
			  const struct process *process)
{
	const struct origin *origin = &process->origin;
	bool has_ended = process->state != PROCESS_RUNNING;
	u64 last_seen = has_ended	   ? process->ended :
			origin->seen_until ?:
					     history->model->recording.ended;
	u64 life = last_seen - process->started;
	u64 warm_up = windows->is_late ? life - life / LATE_DIVISOR : life / WARM_UP_DIVISOR;
	u64 steady_until = windows->summit ?: last_seen - (has_ended ? life / CLEAN_UP_DIVISOR : 0);
	/* The moment after a checkpoint is the first to have its levels. */
	size_t known = origin->seen_from ? moments_until(history, origin->seen_from) + 1 : 0;
	size_t first = max(known, moments_until(history, process->started + warm_up));
	size_t nr_moments = max(first, moments_until(history, steady_until)) - first;
	size_t i;

	windows->life = life;
	windows->count = min(nr_moments, MAX_WINDOWS);
	if (life < SHORTEST_LIFE || windows->count < MIN_WINDOWS)
		return false;
	for (i = 0; i <= windows->count; i++)
		windows->starts[i] = first + nr_moments * i / windows->count;
	return true;
}

bool can_judge_growth(const struct history *history, const struct process *process)
{
	struct windows windows = {};

	return place_windows(&windows, history, process);
}

static u64 highest_level(const s64 *levels, size_t end)
{
	u64 highest = 0;
	size_t i;

	for (i = 0; i < end; i++)
		highest = max(highest, levels[i]);
	return highest;
}

static s64 lowest_level(const s64 *levels, size_t first, size_t end)
{
	s64 lowest = levels[first];
	size_t i;

	for (i = first + 1; i < end; i++)
		if (levels[i] < lowest)
			lowest = levels[i];
	return lowest;
}

static double mean_level(const s64 *levels, size_t first, size_t end)
{
	double mean = 0;
	size_t i;

	for (i = first; i < end; i++)
		mean += (double)levels[i] / (double)(end - first);
	return mean;
}

/* They never fall, rise for at least half of the windows, and have risen within the last three. */
static bool floors_keep_rising(const struct windows *windows)
{
	const s64 *floors = windows->floors;
	size_t rises = 0;
	size_t i;

	for (i = 1; i < windows->count; i++) {
		if (floors[i] < floors[i - 1])
			return false;
		if (floors[i] > floors[i - 1])
			rises++;
	}
	if (rises < windows->count / 2)
		return false;
	return floors[windows->count - 1] > floors[windows->count - MIN_WINDOWS];
}

/* Steady growth has a quarter of its highest level in the first window, and five sixths in the last. */
static bool rose_from_nothing(const struct windows *windows, u64 highest)
{
	return (u64)windows->floors[0] <= highest / 3 &&
	       (u64)windows->floors[windows->count - 1] >= highest / 2;
}

static void measure_growth(struct growth *growth, const struct history *history,
			   const struct windows *windows, u64 highest)
{
	const struct history_moment *moments = history->moments.at;
	size_t last = windows->count - 1;
	u64 elapsed = moments[windows->starts[last]].time - moments[windows->starts[0]].time;

	growth->bytes = windows->floors[last] - windows->floors[0];
	growth->per_hour = (double)growth->bytes * SECONDS_PER_HOUR * SECOND /
			   (double)max(elapsed, MILLISECOND);
	growth->life = windows->life;
	growth->period = elapsed;
	if (!windows->is_late && rose_from_nothing(windows, highest))
		growth->reached = highest;
}

/* If so, this fills in the bytes and the rate of @growth. */
static bool rises_until(const struct history *history, const s64 *levels, u64 summit,
			struct growth *growth)
{
	struct windows windows = { .is_late = growth->is_late, .summit = summit };
	double first_mean;
	size_t i;

	if (!place_windows(&windows, history, growth->process))
		return false;
	for (i = 0; i < windows.count; i++)
		windows.floors[i] = lowest_level(levels, windows.starts[i], windows.starts[i + 1]);
	if (!floors_keep_rising(&windows))
		return false;
	/* Below the first window's mean, a rising floor may be mere churn. */
	first_mean = mean_level(levels, windows.starts[0], windows.starts[1]);
	if ((double)windows.floors[windows.count - 1] <= first_mean)
		return false;
	if (windows.is_late &&
	    (u64)windows.floors[windows.count - 1] <
		    highest_level(levels, windows.starts[0]) + NOTABLE_LATE_BYTES)
		return false;
	measure_growth(growth, history, &windows, highest_level(levels, MAX_MOMENTS));
	return true;
}

/* The last time at the highest level, if that is near the process's end and a clean-up follows. */
static u64 find_summit(const struct history *history, const s64 *levels,
		       const struct process *process)
{
	u64 life = process->ended - process->started;
	size_t end = moments_until(history, process->ended);
	u64 highest = highest_level(levels, end), time;

	if (process->state == PROCESS_RUNNING || !end || (u64)levels[end - 1] >= highest / 2)
		return 0;
	while ((u64)levels[end - 1] != highest)
		end--;
	time = history->moments.at[end - 1].time;
	return time >= process->ended - life / LONG_CLEAN_UP_DIVISOR ? time : 0;
}

/* A second try gives churn a second chance, so it counts only a rise from next to nothing. */
static bool keeps_growing(const struct history *history, const s64 *levels, struct growth *growth)
{
	u64 summit;

	if (rises_until(history, levels, 0, growth))
		return true;
	summit = find_summit(history, levels, growth->process);
	return summit && rises_until(history, levels, summit, growth) && growth->reached;
}

/* In a process that ran to its end, that is only its last phase. */
static bool began_late(const struct history *history, const s64 *levels, struct growth *growth)
{
	growth->is_late = true;
	return !ran_to_its_end(growth->process) && rises_until(history, levels, 0, growth);
}

/* An allocator's mappings grow because the heap does, and the heap's sites name the better line. */
static bool is_shown_by_heap(const struct model *model, const struct growth *growth)
{
	return growth->series == SERIES_MAPPED && recording_has_heap(&model->recording) &&
	       model->catalog.stacks.at[growth->stack].mapping_kind == MAPPED_BY_ALLOCATOR;
}

static void add_growing(growth_list *found, const struct history *history, enum series series,
			const u32 *stand_ins)
{
	track_list tracks = history_tracks(history, series, stand_ins);
	size_t i;

	for (i = 0; i < tracks.count; i++) {
		struct growth growth = growth_of_site(history->model, i);
		s64 levels[MAX_MOMENTS];

		growth.series = series;
		if (tracks.at[i].count < MIN_STEPS || is_shown_by_heap(history->model, &growth))
			continue;
		track_levels(&tracks, i, levels);
		if (keeps_growing(history, levels, &growth) ||
		    (stand_ins && began_late(history, levels, &growth)))
			vec_push(found, growth);
	}
	tracks_free(&tracks);
}

static int compare_rates(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;

	if (a->per_hour == b->per_hour)
		return 0;
	return a->per_hour > b->per_hour ? -1 : 1;
}

growth_list find_growing_sites(const struct history *history, const u32 *stand_ins)
{
	growth_list found = {};

	add_growing(&found, history, SERIES_LIVE, stand_ins);
	add_growing(&found, history, SERIES_MAPPED, stand_ins);
	vec_sort(&found, compare_rates);
	return found;
}

growth_list find_growing_processes(const struct history *history)
{
	track_list tracks = history_tracks(history, SERIES_RSS, NULL);
	growth_list found = {};
	size_t i;

	for (i = 0; i < tracks.count; i++) {
		struct growth growth = { .process = history->model->processes.at[i],
					 .series = SERIES_RSS };
		s64 levels[MAX_MOMENTS];

		if (tracks.at[i].count < MIN_STEPS)
			continue;
		track_levels(&tracks, i, levels);
		if (keeps_growing(history, levels, &growth) || began_late(history, levels, &growth))
			vec_push(&found, growth);
	}
	tracks_free(&tracks);
	return found;
}
