// SPDX-License-Identifier: GPL-2.0-or-later
/* The table of sites, and the totals of a site that come from samples and from scans of pages. */
#include "model/internal.h"

struct site empty_site(const struct model *model, struct site_key key)
{
	return (struct site){ .key = key,
			      .peak_epoch = model->peak_epoch,
			      .own_peak_epoch = model->processes.at[key.process]->peak_epoch };
}

u32 site_lookup(struct model *model, struct site_key key)
{
	struct process *process = model->processes.at[key.process];
	bool added;
	u32 id = intern(&model->site_keys, &key, sizeof(key), &added);
	u32 index = id - 1;

	if (added) {
		vec_push(&model->sites, empty_site(model, key));
		vec_push(&process->sites, index);
		thread_of(model, process, key.tid);
		model->nr_entries_made++;
	}
	model->recent_sites.at[key.stack] = id;
	return index;
}

static void add_paged(struct model *model, struct site *site, u64 swapped, u64 touched_mapped)
{
	site->swapped += swapped;
	site->touched_mapped += touched_mapped;
	if (swapped)
		model->has_swapped = true;
	if (touched_mapped)
		model->has_touched_mappings = true;
}

void site_add_totals(struct model *model, struct site *site, const struct saved_site_totals *more)
{
	site->allocations += more->allocations;
	site->live_objects += more->live_objects;
	site->objects_at_peak += more->objects_at_peak;
	site->temporaries += more->temporaries;
	site->allocated += more->allocated;
	site->live += more->live;
	site->at_peak += more->at_peak;
	site->at_own_peak += more->at_own_peak;
	site->touched_at_peak += more->touched_at_peak;
	site->kernel += more->kernel;
	site->kernel_at_peak += more->kernel_at_peak;
	site->lost += more->lost;
	site->lost_objects += more->lost_objects;
	site->ever_mapped += more->ever_mapped;
	site->mapped += more->mapped;
	site->faults += more->faults;
	site->samples += more->samples;
	site->touched += more->touched;
	site->idle += more->idle;
	site->pinned += more->pinned;
	add_paged(model, site, more->swapped, more->touched_mapped);
	site->misuses[DOUBLE_FREE] += more->double_frees;
	site->misuses[INVALID_FREE] += more->invalid_frees;
	site->misuses[UNKNOWN_NAME] += more->unknown_name_releases;
	site->misuses[OTHER_ITEM_SIZE] += more->wrong_size_releases;
	site->misuses[NO_SUCH_ITEM] += more->missing_item_releases;
}

void sites_apply_sample(struct model *model, const struct mt_event *event)
{
	struct site *site = site_for(model, site_key_of(process_of(model, event), event, 0));

	if (event->type == MT_CPU)
		site->samples++;
	else
		site->faults++;
}

static void forget_last_scan(struct model *model, const struct process *space)
{
	vec_for_each(index, &space->sites) {
		struct site *site = &model->sites.at[*index];

		site->touched = 0;
		site->idle = 0;
		site->pinned = 0;
	}
}

/* A scan replaces the last one. It may take several records. */
void sites_apply_resident(struct model *model, const struct mt_event *event)
{
	const struct resident_site *entries = event->text[MT_TEXT_SITES].data;
	size_t count = event->text[MT_TEXT_SITES].size / sizeof(*entries);
	struct process *space = process_of(model, event)->space;
	size_t i;

	space->was_scanned = true;
	if (!event->arg.resident.continued)
		forget_last_scan(model, space);
	for (i = 0; i < count; i++) {
		const struct resident_site *entry = &entries[i];
		struct site_key key = { .process = space->index,
					.tid = entry->tid,
					.stack = entry->stack };
		struct site *site = site_for(model, key);

		site->touched += entry->touched;
		site->idle += entry->idle;
		site->pinned += entry->pinned;
	}
}

void sites_note_peak_scan(struct model *model, const struct process *space)
{
	vec_for_each(index, &space->sites) {
		struct site *site = &model->sites.at[*index];

		site->touched_at_peak = site->touched + site->touched_mapped;
	}
}

static void forget_last_paged(struct model *model, const struct process *space)
{
	vec_for_each(index, &space->sites) {
		model->sites.at[*index].swapped = 0;
		model->sites.at[*index].touched_mapped = 0;
	}
}

void sites_apply_paged(struct model *model, const struct mt_event *event)
{
	const struct paged_site *entries = event->text[MT_TEXT_SITES].data;
	size_t count = event->text[MT_TEXT_SITES].size / sizeof(*entries);
	struct process *space = process_of(model, event)->space;
	size_t i;

	if (!event->arg.resident.continued)
		forget_last_paged(model, space);
	for (i = 0; i < count; i++) {
		const struct paged_site *entry = &entries[i];
		struct site_key key = { .process = space->index,
					.tid = entry->tid,
					.stack = entry->stack };

		add_paged(model, site_for(model, key), entry->swapped, entry->touched_mapped);
	}
}

bool sampling_would_spare(const struct model *model, u64 bytes)
{
	double blocks = 0;

	if (model->recording.sample_bytes)
		return false;
	vec_for_each(site, &model->sites)
		blocks += site->live_objects;
	/* The tables have about as many free slots as full ones. */
	return 2 * blocks * sizeof(struct block) > (double)bytes / 4;
}
