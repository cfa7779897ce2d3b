// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Python's arenas. One is filled soon after it is mapped, so it counts whole. Their peak comes
 * from the history, since it may lie between two readings of the pages.
 *
 * A line that makes many temporaries needs each new arena first, and another line then fills the
 * room that they leave. What keeps small objects is mostly a container, which is a growing block.
 */
#include "analysis/findings/internal.h"
#include "analysis/frames.h"

#define CONTAINER_BLOCKS 4
/* A container has a pointer for each object, and an object in an arena has 512 bytes at most. */
#define MOST_BYTES_KEPT_BY_A_BYTE 64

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
		/* A checkpoint has no history before it. */
		if (sums[peak] < holding->process->peak_books.parts[MT_PART_ARENAS] / 2)
			holding->amounts[AT_PEAK] = holding->touched[AT_PEAK];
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

/* One block or a few, which the interpreter itself allocates for the user's line. */
static bool is_container(const struct catalog *catalog, const struct holding *holding)
{
	frame_list frames = {};
	bool is_own;

	list_frames(catalog, holding->stack, &frames);
	is_own = is_own_script(frames.at);
	vec_free(&frames);
	return is_own && holding->blocks_at_peak <= CONTAINER_BLOCKS;
}

void look_for_keeper(const struct inquiry *inquiry, const struct holding *arenas,
		     struct finding *finding)
{
	u32 keeper = 0;
	u64 most = 0;

	vec_for_each(entry, &inquiry->by_process[arenas->process->index]) {
		const struct holding *holding = *entry;

		if (holding->series != SERIES_LIVE || holding->is_import ||
		    holding->amounts[GAINED] <= finding->bytes / MOST_BYTES_KEPT_BY_A_BYTE)
			continue;
		if (holding->line == arenas->line)
			return;
		if (holding->amounts[GAINED] > most &&
		    is_container(&inquiry->model->catalog, holding)) {
			most = holding->amounts[GAINED];
			keeper = holding->stack;
		}
	}
	finding->is_doubtful = recording_has_heap(&inquiry->model->recording);
	finding->keeper = keeper;
}
