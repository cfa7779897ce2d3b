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
	SERIES_LIVE, /* by site */
	SERIES_MAPPED,
	SERIES_FAULTED,
	SERIES_RSS, /* by process */
	SERIES_SHARED, /* by group */
	SERIES_SLAB,
	NR_SERIES,
};

struct change {
	u32 series, index;
	s64 amount;
};

struct moment_changes {
	u64 time;
	bool is_kill; /* and so is kept */
	VEC(struct change) changes;
};

struct history {
	struct sink sink; /* to be fed after the model */
	const struct model *model;
	VEC(struct moment_changes) moments;
	VEC(u64) levels[NR_SERIES]; /* at the last moment */
	u64 interval, due;
};

void history_init(struct history *history, const struct model *model);
/* Add a moment from an earlier @snapshot of the same recording, or from the model itself. */
void history_add(struct history *history, const struct model *snapshot);
void history_free(struct history *history);

/* The changes of a sum of levels. Here, a change's index is that of its moment. */
typedef VEC(struct change) track;
typedef VEC(track) track_list;

/* @track_of gives each site, process or group its track; NULL for one each. */
track_list history_tracks(const struct history *history, enum series series, const u32 *track_of);
void track_levels(const track_list *tracks, size_t index, s64 levels[MAX_MOMENTS]);
void tracks_free(track_list *tracks);

#endif
