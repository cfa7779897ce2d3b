// SPDX-License-Identifier: GPL-2.0-or-later
/* The records of a checkpoint, which overrule what the events before them added up to. */
#include "model/internal.h"

static void add_totals(struct saved_totals *sum, const struct saved_totals *more)
{
	unsigned int i;

	sum->peak_heap += more->peak_heap;
	sum->peak_time = max(sum->peak_time, more->peak_time);
	sum->unknown_frees += more->unknown_frees;
	sum->missed_frees += more->missed_frees;
	for (i = 0; i < NR_SAVED_BUCKETS; i++) {
		sum->histograms.sizes[i] += more->histograms.sizes[i];
		sum->histograms.lifetimes[i] += more->histograms.lifetimes[i];
	}
}

static void restore_totals(struct model *model, const struct mt_event *event)
{
	struct histograms *histograms = &model->histograms;
	struct saved_totals present = save_totals(model), saved = present;

	saved_totals_decode(event, &saved);
	if (saved.adds)
		add_totals(&saved, &present);
	model->restored_at = event->time;
	model->restores_part = saved.adds;
	model->peak_heap = saved.peak_heap;
	model->peak_time = saved.peak_time;
	model->unknown_frees = saved.unknown_frees;
	model->missed_frees = saved.missed_frees;
	model->lacks_blocks = !saved.has_blocks;
	memcpy(histograms->sizes, saved.histograms.sizes, sizeof(histograms->sizes));
	memcpy(histograms->lifetimes, saved.histograms.lifetimes, sizeof(histograms->lifetimes));
	if (saved.adds && recording_lacks_events(&model->recording))
		details_keep_peaks(model);
	if (event->arg.saved_totals.is_part)
		part_restore_totals(model);
}

static void restore_pool(struct model *model, const struct mt_event *event)
{
	struct pool *pool = &model->pools.at[event->arg.saved_pool.id];

	pool->item_size = event->arg.saved_pool.item_size;
	pool->counter = event->arg.saved_pool.counter;
	pool->is_counter = event->arg.saved_pool.is_counter;
}

/* Several saved sites are one where threads are ignored, so only the first overrules. */
static void forget_replay(struct model *model, struct process *space, struct site *site)
{
	u64 heap = site->key.pool ? 0 : site->live;

	space->mapped -= site->mapped;
	model->mapped -= site->mapped;
	space->heap -= heap;
	model->heap -= heap;
	*site = empty_site(model, site->key);
	site->is_restored = true;
}

/* The totals of the address space and of the model change by as much as the site's. */
static void restore_site(struct model *model, struct process *space, struct site *site,
			 const struct saved_site_totals *saved)
{
	u64 heap = site->key.pool ? 0 : saved->live;

	if (!site->is_restored)
		forget_replay(model, space, site);
	site_add_totals(model, site, saved);
	space->mapped += saved->mapped;
	model->mapped += saved->mapped;
	space->heap += heap;
	model->heap += heap;
}

static void restore_sites(struct model *model, const struct mt_event *event)
{
	struct process *process = process_of(model, event);
	/* A child of vfork has sites of its own for samples, which its parent's totals come after. */
	struct process *space = process->has_details ? process : process->space;
	size_t count = saved_sites_count(event);
	size_t i;

	for (i = 0; i < count; i++) {
		struct saved_site_key saved_key = saved_site_decode_key(event, i);
		struct site_key key = {
			.process = space->index,
			.tid = saved_key.tid,
			.stack = saved_key.stack,
			.pool = saved_key.pool,
		};
		struct saved_site_totals totals = {};

		saved_site_decode_totals(event, i, &totals);
		if (saved_key.tid >= FIRST_FOLDED_TID)
			model->has_folded_threads = true;
		restore_site(model, space, site_for(model, key), &totals);
	}
}

/* Its times are kept in order and before @now, whatever the record says. */
static void restore_end(struct model *model, struct process *process,
			const struct saved_process *saved, u64 now)
{
	enum process_state state = saved->was_replaced ? PROCESS_REPLACED : PROCESS_EXITED;
	u64 ended = min(max(saved->ended, process->started), now);

	process_end(model, process, state, ended);
	process->books.time = min(process->books.time, ended);
	process->peak_books.time = min(process->peak_books.time, ended);
}

/* A checkpoint does not say what the heap was at each scan, and its books come before its sites. */
static void restore_known_heap(struct process *process)
{
	process->books.known_peak = process->peak_heap;
	process->peak_books.known_peak = process->peak_heap;
	process->books.known_heap = max(process->heap, process->books.parts[MT_PART_HEAP]);
	if (memcmp(process->peak_books.parts, process->books.parts, sizeof(process->books.parts)) !=
	    0)
		process->peak_books.known_heap = process->peak_books.parts[MT_PART_HEAP];
	else
		process->peak_books.known_heap = process->books.known_heap;
}

static void restore_process(struct model *model, const struct mt_event *event)
{
	struct process *process = process_of(model, event);
	struct saved_process saved = saved_process_decode(event);

	process->started = min(saved.started, event->time);
	process->status = saved.status;
	process->oom_killed = saved.oom_killed;
	process->oom_ruled_out = saved.oom_ruled_out;
	process->has_older_blocks = saved.has_older_blocks;
	process->was_scanned = saved.was_scanned;
	process->peak_rss = saved.peak_rss;
	process->earlier_peak_rss = saved.earlier_peak_rss;
	process->peak_heap = saved.peak_heap;
	process->older_frees = saved.older_frees;
	process->count = saved.count;
	free(process->path);
	process->path = saved.path.size ? printable(saved.path) : NULL;
	if (!process->has_details)
		restore_known_heap(process);
	if (!process->has_details && model->restores_part)
		process->origin.seen_from = event->time;
	if (saved.has_ended)
		restore_end(model, process, &saved, event->time);
}

void restore_apply(struct model *model, const struct mt_event *event)
{
	if (event->type == MT_SAVED_TOTALS)
		restore_totals(model, event);
	else if (event->type == MT_SAVED_POOL)
		restore_pool(model, event);
	else if (event->type == MT_SAVED_SITES)
		restore_sites(model, event);
	else if (event->type == MT_SAVED_PROCESS)
		restore_process(model, event);
}
