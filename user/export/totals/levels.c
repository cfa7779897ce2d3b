// SPDX-License-Identifier: GPL-2.0-or-later
/* One moment of the history as records: levels for sites, and counters for processes and cgroups. */
#include "export/totals/internal.h"

#define CHANGES_PER_RECORD (MAX_TEXT_BYTES / sizeof(struct site_change))

/* Changes with the same process and kind go into the same records. */
struct placed_change {
	u32 process;
	enum mt_level kind;
	struct site_change change;
};

typedef VEC(struct placed_change) change_list;

/* What one moment has changed. */
struct changes {
	change_list sites;
	VEC(u32) processes; /* indexes, each once */
	struct map cgroups; /* a set of indexes */
};

static struct written_process *note_process(struct totals_writer *writer, struct changes *changes,
					    u32 index)
{
	struct written_process *process = &writer->processes[index];

	if (!process->has_moved)
		vec_push(&changes->processes, index);
	process->has_moved = true;
	return process;
}

static void note_site(struct totals_writer *writer, struct changes *changes,
		      const struct level_change *change)
{
	const struct site_key *key = &writer->model->sites.at[change->index].key;
	u64 bytes_a_fault = max(bytes_a_fault_sample(&writer->model->recording), 1);
	struct placed_change placed = {
		.process = key->process,
		.change = { .stack = key->stack, .pool = key->pool, .amount = change->amount },
	};
	struct written_process *process;

	if (!writer->processes[key->process].is_open)
		return;
	process = note_process(writer, changes, key->process);
	if (change->series == SERIES_LIVE) {
		placed.kind = MT_LEVEL_LIVE;
		process->heap += key->pool ? 0 : change->amount;
	} else if (change->series == SERIES_MAPPED) {
		placed.kind = MT_LEVEL_MAPPED;
		process->mapped += change->amount;
	} else {
		placed.kind = MT_LEVEL_FAULTS;
		placed.change.amount = (s64)((u64)change->amount / bytes_a_fault);
	}
	vec_push(&changes->sites, placed);
}

static void note_change(struct totals_writer *writer, struct changes *changes,
			const struct level_change *change)
{
	if (is_site_series(change->series)) {
		note_site(writer, changes, change);
	} else if (is_process_series(change->series)) {
		note_process(writer, changes, change->index)->rss[change->series] += change->amount;
	} else {
		struct mt_group *cgroup = &writer->cgroups[change->index];
		u64 *level = change->series == SERIES_SHARED ? &cgroup->shared : &cgroup->slab;

		*level += change->amount;
		map_set(&changes->cgroups, change->index, true);
	}
}

static int compare_records(const struct placed_change *a, const struct placed_change *b)
{
	return compare(a->process, b->process) ?: compare(a->kind, b->kind);
}

static int compare_changes(const void *left, const void *right)
{
	const struct placed_change *a = left, *b = right;

	return compare_records(a, b)			       ?:
		       compare(a->change.pool, b->change.pool) ?:
		       compare(a->change.stack, b->change.stack);
}

/* No view has a timeline for each thread, so their changes are added together. */
static void add_up_threads(change_list *sites)
{
	size_t count = 0;

	vec_sort(sites, compare_changes);
	vec_for_each(placed, sites) {
		if (count && compare_changes(&sites->at[count - 1], placed) == 0) {
			struct site_change *sum = &sites->at[count - 1].change;

			sum->amount = wrapping_add(sum->amount, placed->change.amount);
		} else {
			sites->at[count] = *placed;
			count++;
		}
		if (!sites->at[count - 1].change.amount)
			count--;
	}
	sites->count = count;
}

static struct mt_event event_about(const struct totals_writer *writer, u32 index, enum mt_type type)
{
	u32 pid = writer->processes[index].pid;

	return (struct mt_event){ .type = type, .pid = pid, .tid = pid, .time = writer->time };
}

static int put_sites(struct totals_writer *writer, const change_list *sites)
{
	struct site_change items[CHANGES_PER_RECORD];
	size_t done, count;

	for (done = 0; done < sites->count; done += count) {
		const struct placed_change *first = &sites->at[done];
		struct mt_event event = event_about(writer, first->process, MT_LEVELS);
		size_t most = min(sites->count - done, ARRAY_SIZE(items));

		for (count = 0; count < most && compare_records(first, &first[count]) == 0; count++)
			items[count] = first[count].change;
		event.arg.levels.kind = first->kind;
		event.text[MT_TEXT_SITES] = (struct mt_text){ items, count * sizeof(*items) };
		if (sink_put(writer->sink, &event))
			return -1;
	}
	return 0;
}

static int put_counters(struct totals_writer *writer, u32 index)
{
	const struct written_process *process = &writer->processes[index];
	struct mt_event totals = event_about(writer, index, MT_TOTALS);
	struct mt_event rss = event_about(writer, index, MT_RSS);

	totals.arg.totals.heap = process->heap;
	totals.arg.totals.mapped = process->mapped;
	rss.arg.rss.file = process->rss[SERIES_RSS_FILE];
	rss.arg.rss.shared = process->rss[SERIES_RSS_SHARED];
	rss.arg.rss.swap = process->rss[SERIES_SWAP];
	rss.arg.rss.anonymous = process->rss[SERIES_RSS] - rss.arg.rss.file - rss.arg.rss.shared -
				rss.arg.rss.swap;
	return sink_put(writer->sink, &totals) ?: sink_put(writer->sink, &rss);
}

static int put_cgroup(struct totals_writer *writer, u32 index)
{
	struct mt_event event = { .type = MT_GROUP, .time = writer->time };

	event.arg.group = writer->cgroups[index];
	event.text[MT_TEXT_GROUP_CGROUP] = clipped(writer->model->cgroups.at[index].path);
	return sink_put(writer->sink, &event);
}

int write_levels(struct totals_writer *writer, const struct history_moment *moment)
{
	struct changes changes = {};
	int result;

	vec_for_each(change, &moment->changes)
		note_change(writer, &changes, change);
	add_up_threads(&changes.sites);
	result = put_sites(writer, &changes.sites);
	vec_for_each(index, &changes.processes) {
		writer->processes[*index].has_moved = false;
		if (!result && writer->processes[*index].is_open)
			result = put_counters(writer, *index);
	}
	map_for_each(entry, &changes.cgroups)
		result = result ?: put_cgroup(writer, entry->key);
	vec_free(&changes.sites);
	vec_free(&changes.processes);
	map_free(&changes.cgroups);
	return result;
}
