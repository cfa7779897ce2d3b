// SPDX-License-Identifier: GPL-2.0-or-later
/* The records that details.c reads. */
#include "model/checkpoint.h"
#include "model/internal.h"

#define SIZES_PER_RECORD (MAX_TEXT_BYTES / sizeof(struct size_count))

static const struct site *site_of_largest_mapping(const struct model *model,
						  const struct process *process)
{
	const struct site *largest = NULL;

	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];

		if (site->largest_anonymous > (largest ? largest->largest_anonymous : 0))
			largest = site;
	}
	return largest;
}

struct mt_event save_peaks(const struct model *model, const struct process *process)
{
	const struct site *largest = site_of_largest_mapping(model, process);
	struct mt_event event = { .type = MT_SAVED_PEAKS };

	if (largest) {
		event.arg.saved_peaks.stack = largest->key.stack;
		event.arg.saved_peaks.largest_mapping = largest->largest_anonymous;
	}
	event.arg.saved_peaks.calls = process->calls;
	event.arg.saved_peaks.calls_at_peak = process->calls_at_peak;
	event.arg.saved_peaks.arenas = process->peak_arenas;
	event.arg.saved_peaks.peak_time = process->peak_time;
	event.arg.saved_peaks.seen_from = process->origin.seen_from;
	event.arg.saved_peaks.seen_until = process->origin.seen_until;
	return event;
}

struct mt_event save_reading(const struct books *books, bool is_peak)
{
	struct mt_event event = { .type = MT_SAVED_READING };

	event.arg.saved_reading.time = books->time;
	event.arg.saved_reading.known_heap = books->known_heap;
	event.arg.saved_reading.known_peak = books->known_peak;
	event.arg.saved_reading.is_peak = is_peak;
	return event;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct size_count *a = left, *b = right;

	return compare(a->size, b->size);
}

struct map count_live_sizes(const struct model *model)
{
	struct map counts = {};

	map_for_each(entry, &model->ended_sizes)
		map_set(&counts, entry->key, entry->value);
	vec_for_each(process, &model->processes)
		blocks_count_sizes(&(*process)->blocks, &counts);
	return counts;
}

int write_live_sizes(const struct model *model, struct sink *sink)
{
	struct mt_event event = { .type = MT_SAVED_SIZES, .time = model->recording.ended };
	struct map counts = count_live_sizes(model);
	VEC(struct size_count) sizes = {};
	size_t done, count;
	int result = 0;

	map_for_each(entry, &counts)
		vec_push(&sizes, (struct size_count){ .size = entry->key, .count = entry->value });
	vec_sort(&sizes, compare_sizes);
	for (done = 0; done < sizes.count && !result; done += count) {
		count = min(sizes.count - done, SIZES_PER_RECORD);
		event.text[MT_TEXT_SAVED_SIZES].data = &sizes.at[done];
		event.text[MT_TEXT_SAVED_SIZES].size = count * sizeof(*sizes.at);
		result = sink_put(sink, &event);
	}
	vec_free(&sizes);
	map_free(&counts);
	return result;
}
