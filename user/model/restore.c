// SPDX-License-Identifier: GPL-2.0-or-later
/* The records of a checkpoint, which overrule what the events before them added up to. */
#include "model/internal.h"

#define AT(field) offsetof(struct site, field)

/* The first NR_SAVED_DOUBLES are counts, which may have fractions. */
const size_t saved_fields[NR_SAVED_FIELDS] = {
	AT(allocations), AT(live_objects), AT(objects_at_peak), AT(temporaries),
	AT(allocated),	 AT(live),	   AT(at_peak),		AT(ever_mapped),
	AT(mapped),	 AT(faults),	   AT(samples),		AT(touched),
	AT(idle),	 AT(pinned),	   AT(misuses[0]),	AT(misuses[1]),
	AT(misuses[2]),	 AT(misuses[3]),   AT(misuses[4]),
};

/* A count that is no number, or is beyond any, would spoil every sum that it joins. */
static void sanitize(double *count)
{
	if (!(*count >= 0 && *count < (double)MAX_TIME))
		*count = 0;
}

static void restore_totals(struct model *model, const struct mt_event *event)
{
	unsigned int i;

	model->restored_at = event->time;
	model->peak_heap = event->arg.saved_totals.peak_heap;
	model->peak_time = event->arg.saved_totals.peak_time;
	model->unknown_frees = event->arg.saved_totals.unknown_frees;
	model->missed_frees = event->arg.saved_totals.missed_frees;
	model->lacks_blocks = !event->arg.saved_totals.has_blocks;
	if (event->text[0].size >= sizeof(model->histograms))
		memcpy(&model->histograms, event->text[0].data, sizeof(model->histograms));
	for (i = 0; i < NR_BUCKETS; i++) {
		sanitize(&model->histograms.sizes[i]);
		sanitize(&model->histograms.lifetimes[i]);
	}
}

static void restore_site(struct model *model, struct process *space, const u64 *words, size_t count)
{
	const struct saved_site_key *key = (const void *)words;
	u32 index = site_index(model,
			       (struct site_key){ space->index, key->tid, key->stack, key->pool });
	struct site *site = &model->sites.at[index], old = *site;
	size_t i, skipped = sizeof(*key) / sizeof(*words);

	for (i = 0; i < min(count - skipped, NR_SAVED_FIELDS); i++)
		memcpy((char *)site + saved_fields[i], &words[skipped + i], sizeof(*words));
	sanitize(&site->allocations);
	sanitize(&site->live_objects);
	sanitize(&site->objects_at_peak);
	sanitize(&site->temporaries);
	site->peak_epoch = model->peak_epoch;
	space->mapped += site->mapped - old.mapped;
	model->mapped += site->mapped - old.mapped;
	if (!key->pool) {
		space->heap += site->live - old.live;
		model->heap += site->live - old.live;
	}
}

static void restore_process(struct model *model, struct process *process,
			    const struct mt_event *event)
{
	const __typeof__(event->arg.saved_process) *saved = &event->arg.saved_process;

	process->started = min(saved->started, event->time);
	process->status = saved->status;
	process->oom_killed = saved->flags & SAVED_OOM_KILLED;
	process->has_older_blocks = saved->flags & SAVED_OLDER_BLOCKS;
	process->was_scanned = saved->flags & SAVED_SCANNED;
	process->peak_rss = saved->peak_rss;
	process->earlier_peak_rss = saved->earlier_peak_rss;
	process->peak_heap = saved->peak_heap;
	process->older_frees = saved->older_frees;
	process->count = saved->count;
	free(process->path);
	process->path = event->text[0].size ? printable(event->text[0]) : NULL;
	if (saved->state == PROCESS_RUNNING)
		return;
	process_end(model, process,
		    saved->state == PROCESS_REPLACED ? PROCESS_REPLACED : PROCESS_EXITED,
		    min(max(saved->ended, process->started), event->time));
	process->parts_time = min(process->parts_time, process->ended);
}

void restore_apply(struct model *model, const struct mt_event *event)
{
	const __typeof__(event->arg.saved_pool) *pool = &event->arg.saved_pool;
	size_t at, each = event->arg.saved_sites.words_each;

	if (event->type == MT_SAVED_TOTALS)
		restore_totals(model, event);
	else if (event->type == MT_SAVED_POOL)
		model->pools.at[pool->id] =
			(struct pool){ pool->item_size, pool->counter, pool->is_counter };
	else if (event->type == MT_SAVED_PROCESS)
		restore_process(model, process_of(model, event), event);
	else
		for (at = 0; at + each <= event->text[0].size / sizeof(u64); at += each)
			restore_site(model, process_of(model, event)->space,
				     (const u64 *)event->text[0].data + at, each);
}
