// SPDX-License-Identifier: GPL-2.0-or-later
/* What a trace without events keeps beyond a checkpoint, so that its report lacks nothing. */
#include "model/internal.h"

/* The site is marked as restored, or the totals that follow would empty it again. */
static void restore_largest_mapping(struct model *model, struct process *process,
				    const struct mt_event *event)
{
	struct site *site;

	/* mappings.c takes the first frame of any site that has this figure. */
	if (!model->catalog.stacks.at[event->arg.saved_peaks.stack].nr_frames)
		return;
	site = site_for(model, site_key_of(process, event, 0));
	site->largest_anonymous = event->arg.saved_peaks.largest_mapping;
	site->is_restored = true;
}

static void restore_peaks(struct model *model, const struct mt_event *event)
{
	const __typeof__(event->arg.saved_peaks) *saved = &event->arg.saved_peaks;
	struct process *process = process_of(model, event);

	levels_forget(model, process);
	restore_largest_mapping(model, process, event);
	process->has_details = true;
	process->calls = saved->calls;
	process->calls_at_peak = saved->calls_at_peak;
	process->peak_arenas = saved->arenas;
	process->peak_time = min(saved->peak_time, event->time);
	process->origin.seen_from = min(saved->seen_from, event->time);
	process->origin.seen_until = min(saved->seen_until, event->time);
}

static void restore_reading(struct model *model, const struct mt_event *event)
{
	struct process *process = process_of(model, event);

	process->books.time = min(event->arg.saved_reading.time, event->time);
	process->books.known_heap = event->arg.saved_reading.known_heap;
	process->books.known_peak = event->arg.saved_reading.known_peak;
	if (event->arg.saved_reading.is_peak)
		process->peak_books = process->books;
}

static void restore_sizes(struct model *model, const struct mt_event *event)
{
	const struct size_count *sizes = event->text[MT_TEXT_SAVED_SIZES].data;
	size_t i, count = event->text[MT_TEXT_SAVED_SIZES].size / sizeof(*sizes);

	for (i = 0; i < count; i++) {
		u64 size = min(sizes[i].size, MAX_ADDRESS);
		u64 sum = map_get(&model->ended_sizes, size) + sizes[i].count;

		if (sum)
			map_set(&model->ended_sizes, size, sum);
	}
}

/*
 * A job's peak is the sum of its traces' own. A trace with events may have reached a new one since
 * these processes ended, and that would leave their sites out of it.
 */
void details_keep_peaks(struct model *model)
{
	if (model->kept_peak_epoch == model->peak_epoch)
		return;
	model->kept_peak_epoch = model->peak_epoch;
	vec_for_each(site, &model->sites)
		if (site_process(model, site)->has_details)
			site->peak_epoch = model->peak_epoch;
}

void details_apply(struct model *model, const struct mt_event *event)
{
	if (event->type == MT_LEVELS)
		levels_apply(model, event);
	else if (event->type == MT_SAVED_PEAKS)
		restore_peaks(model, event);
	else if (event->type == MT_SAVED_READING)
		restore_reading(model, event);
	else if (event->type == MT_SAVED_SIZES)
		restore_sizes(model, event);
}
