/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the model's levels changed over time, at a bounded number of moments:
 * when there are too many, every other one goes and the interval doubles.
 */
#ifndef ANALYSIS_HISTORY_H
#define ANALYSIS_HISTORY_H

#include "model/model.h"

#define MAX_MOMENTS 256

enum series {
	/* These have a level for each site, */
	SERIES_LIVE,
	SERIES_MAPPED,
	SERIES_FAULTED,
	/* these for each process: its RSS with its swap, and the parts that are not anonymous, */
	SERIES_RSS,
	SERIES_RSS_FILE,
	SERIES_RSS_SHARED,
	SERIES_SWAP,
	/* and these for each cgroup. */
	SERIES_SHARED,
	SERIES_SLAB,
	NR_SERIES,
};

static inline bool is_site_series(enum series series)
{
	return series < SERIES_RSS;
}

static inline bool is_process_series(enum series series)
{
	return series >= SERIES_RSS && series <= SERIES_SWAP;
}

/* A damaged trace can have any amounts, and signed overflow is undefined. */
static inline s64 wrapping_add(s64 a, s64 b)
{
	return (s64)((u64)a + (u64)b);
}

struct level_change {
	u32 series;
	u32 index; /* of the site, process or cgroup */
	s64 amount;
};

struct history_moment {
	u64 time;
	bool is_oom_kill; /* and so is not thinned out */
	VEC(struct level_change) changes; /* since the moment before */
};

struct history {
	struct sink sink; /* to be fed after the model */
	struct renumbering renumbering;
	const struct model *model;
	VEC(struct history_moment) moments;
	VEC(u64) levels[NR_SERIES]; /* at the last moment */
	u64 interval;
	u64 due; /* the time of the next moment; 0 before the first */
	bool is_live; /* so the interval grows with the work that a moment takes */
};

/* @model, and any snapshot of it, must ignore threads. */
void history_init(struct history *history, const struct model *model);
/* For a model that is being recorded, and so may fold its threads and processes. */
void history_init_live(struct history *history, struct model *model);
/* The same, with moments as close as in a trace that is read, while there are few sites. */
void history_init_folding(struct history *history, struct model *model, bool is_live);
/* Add a moment from an earlier @snapshot of the same recording, or from the model itself. */
void history_add(struct history *history, const struct model *snapshot);
void history_free(struct history *history);

/* The same as its sink, with no call for the many events that fall between moments. */
static inline int history_put(struct history *history, const struct mt_event *event)
{
	if (likely(event->time < history->due && is_heap_call(event->type)))
		return 0;
	return sink_put(&history->sink, event);
}

/* How many moments lie at or before @time. */
size_t moments_until(const struct history *history, u64 time);

struct track_step {
	u32 moment;
	s64 amount;
};

/* How one level, or a sum of levels, changed. */
typedef VEC(struct track_step) track;
typedef VEC(track) track_list;

/* @track_of gives each site, process or cgroup the index of its track; NULL for one each. */
track_list history_tracks(const struct history *history, enum series series, const u32 *track_of);
/* The level at each moment. It is always 0 for an @index beyond the last track. */
void track_levels(const track_list *tracks, size_t index, s64 levels[MAX_MOMENTS]);
void tracks_free(track_list *tracks);

#endif
