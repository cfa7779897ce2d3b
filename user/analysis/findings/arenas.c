// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Python's arenas. One is filled soon after it is mapped, so it counts whole. Their peak comes
 * from the history, since it may lie between two readings of the pages.
 */
#include "analysis/findings/internal.h"

static bool has_arenas(const struct holding *holding)
{
	return holding->mapping_kind == MAPPED_AS_ARENA;
}

static void measure_process(const holding_list *holdings, const track_list *tracks)
{
	s64 levels[MAX_MOMENTS];
	u64 sums[MAX_MOMENTS] = {};
	u64 at_end = 0;
	size_t moment, peak = 0;

	vec_for_each(holding, holdings) {
		if (!has_arenas(*holding))
			continue;
		track_levels(tracks, (*holding)->first_site, levels);
		for (moment = 0; moment < MAX_MOMENTS; moment++)
			sums[moment] += levels[moment];
		at_end += (*holding)->amounts[AT_END];
	}
	for (moment = 0; moment < MAX_MOMENTS; moment++)
		if (sums[moment] > sums[peak])
			peak = moment;
	vec_for_each(entry, holdings) {
		struct holding *holding = (struct holding *)*entry;

		if (!has_arenas(holding))
			continue;
		track_levels(tracks, holding->first_site, levels);
		holding->amounts[AT_PEAK] = sums[peak] > at_end ? (u64)levels[peak] :
								  holding->amounts[AT_END];
	}
}

void measure_arenas(struct inquiry *inquiry)
{
	track_list tracks = history_tracks(inquiry->history, SERIES_MAPPED, inquiry->stand_ins);
	size_t i;

	for (i = 0; i < inquiry->model->processes.count; i++)
		if (inquiry->by_process[i].count)
			measure_process(&inquiry->by_process[i], &tracks);
	tracks_free(&tracks);
}
