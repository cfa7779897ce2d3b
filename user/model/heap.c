// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Allocations and frees.
 *
 * A new peak must not cost a pass over the sites. It only begins a new epoch,
 * and a site notes what it held the first time that it changes in an epoch.
 */
#include "model/internal.h"

#include <math.h>

static bool is_unchanged_since_peak(const struct model *model, const struct site *site)
{
	return site->peak_epoch != model->peak_epoch;
}

static void note_peak(const struct model *model, struct site *site)
{
	if (!is_unchanged_since_peak(model, site))
		return;
	site->peak_epoch = model->peak_epoch;
	site->at_peak = site->live;
	site->objects_at_peak = site->live_objects;
}

/* A site whose address space has gone holds nothing at any later peak. */
u64 site_peak(const struct model *model, const struct site *site)
{
	if (!is_unchanged_since_peak(model, site))
		return site->at_peak;
	return site_process(model, site)->users ? site->live : 0;
}

double site_peak_objects(const struct model *model, const struct site *site)
{
	if (!is_unchanged_since_peak(model, site))
		return site->objects_at_peak;
	return site_process(model, site)->users ? site->live_objects : 0;
}

double sample_weight(const struct recording *recording, u64 size)
{
	if (!recording->sample_bytes || !size)
		return 1;
	return -1 / expm1(-(double)size / (double)recording->sample_bytes);
}

struct amount {
	double objects;
	u64 bytes;
};

static struct amount weigh(const struct model *model, u64 size)
{
	double weight;

	if (likely(!model->recording.sample_bytes))
		return (struct amount){ 1, size };
	weight = sample_weight(&model->recording, size);
	return (struct amount){ weight, llround(weight * (double)size) };
}

static struct blocks *blocks_of(struct process *space, u32 pool)
{
	if (likely(!pool))
		return &space->blocks;
	if (!map_get(&space->pools, pool))
		map_set_pointer(&space->pools, pool, zalloc(sizeof(struct blocks)));
	return map_get_pointer(&space->pools, pool);
}

static void uncount(struct model *model, struct process *space, const struct block *block)
{
	struct site *site = &model->sites.at[block->site];
	struct amount amount = weigh(model, block->size);

	note_peak(model, site);
	site->live -= amount.bytes;
	site->live_objects -= amount.objects;
	if (likely(!site->key.pool)) {
		space->heap -= amount.bytes;
		model->heap -= amount.bytes;
	}
}

static void count(struct model *model, struct process *space, const struct block *block, u64 time)
{
	struct site *site = &model->sites.at[block->site];
	struct amount amount = weigh(model, block->size);

	note_peak(model, site);
	site->allocated += amount.bytes;
	site->allocations += amount.objects;
	site->live += amount.bytes;
	site->live_objects += amount.objects;
	if (unlikely(site->key.pool))
		return;
	space->heap += amount.bytes;
	space->peak_heap = max(space->peak_heap, space->heap);
	model->heap += amount.bytes;
	if (model->heap > model->peak_heap) {
		model->peak_heap = model->heap;
		model->peak_time = time;
		model->peak_epoch++;
	}
}

static void release(struct model *model, struct process *space, const struct mt_event *event,
		    u64 address)
{
	struct blocks *blocks = blocks_of(space, event->arg.heap.pool);
	struct block *block = blocks_find(blocks, address);

	if (likely(block)) {
		uncount(model, space, block);
		blocks_remove(blocks, block);
	} else if (space->has_older_blocks) {
		space->older_frees++;
	} else if (!model->recording.sample_bytes) {
		model->unknown_frees++;
	}
}

static void acquire(struct model *model, struct process *space, const struct mt_event *event)
{
	struct site_key key = { space->index, event->tid, event->arg.stack, event->arg.heap.pool };
	bool found;
	struct block *block =
		blocks_add(blocks_of(space, key.pool), event->arg.heap.address, &found);

	if (unlikely(found)) {
		/* A pool may be emptied in one go; malloc's heap may not. */
		model->missed_frees += !key.pool;
		uncount(model, space, block);
	}
	block->size = min(event->arg.heap.size, BLOCK_FIELD_MAX);
	block->born = event->time / BLOCK_TICK;
	block->site = site_index(model, key);
	count(model, space, block, event->time);
}

void heap_apply(struct model *model, const struct mt_event *event)
{
	struct process *space = process_of(model, event)->space;
	bool frees = event->type == MT_FREE;
	u64 old = frees ? event->arg.heap.address : event->arg.heap.old;

	if (old)
		release(model, space, event, old);
	if (!frees && event->arg.heap.address)
		acquire(model, space, event);
}

bool model_knows_block(struct model *model, const struct mt_event *free_event)
{
	struct process *space = process_of(model, free_event)->space;

	return blocks_find(blocks_of(space, free_event->arg.heap.pool),
			   free_event->arg.heap.address);
}

void heap_end(struct model *model, struct process *space)
{
	vec_for_each(index, &space->sites)
		note_peak(model, &model->sites.at[*index]);
	model->heap -= space->heap;
}

/* A scan replaces the last one. It may take several records. */
void heap_set_resident(struct model *model, const struct mt_event *event)
{
	const struct resident_site *entry = event->text[0].data;
	size_t count = event->text[0].size / sizeof(*entry);
	struct process *space = process_of(model, event)->space;

	space->was_scanned = true;
	if (!event->arg.resident.continued) {
		vec_for_each(index, &space->sites) {
			model->sites.at[*index].touched = 0;
			model->sites.at[*index].idle = 0;
		}
	}
	for (; count; count--, entry++) {
		u32 index = site_index(
			model, (struct site_key){ space->index, entry->tid, entry->stack, 0 });

		model->sites.at[index].touched = entry->touched;
		model->sites.at[index].idle = entry->idle;
	}
}
