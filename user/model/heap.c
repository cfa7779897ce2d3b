// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Allocations and frees.
 *
 * A new peak must not cost a pass over the sites. It only begins a new epoch,
 * and a site notes what it held the first time that it changes in an epoch.
 */
#include "model/internal.h"

#include <math.h>

/* Shorter lifetimes cannot be told apart. */
#define SHORTEST_COARSE_LIFE 32768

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

static unsigned int bucket_of(u64 value)
{
	return 63 - __builtin_clzll(2 * value + 1);
}

mt_inline struct amount uncount(struct model *model, struct process *space,
				const struct block *block)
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
	return amount;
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
	if (unlikely(site->key.pool)) {
		pool_note_size(&model->pools.at[site->key.pool], block->size);
		return;
	}
	model->histograms.sizes[bucket_of(block->size)] += amount.objects;
	space->heap += amount.bytes;
	space->peak_heap = max(space->peak_heap, space->heap);
	model->heap += amount.bytes;
	if (model->heap > model->peak_heap) {
		model->peak_heap = model->heap;
		model->peak_time = time;
		model->peak_epoch++;
	}
}

static u64 free_key(const struct process *space, u64 address)
{
	return mt_hash(space->index, address << 16) | 1ULL << 63;
}

static bool was_freed(const struct model *model, const struct process *space, u64 address)
{
	u64 key = free_key(space, address);

	return model->recent_frees[key % RECENT_FREES] == key;
}

mt_out_of_line void release_unknown(struct model *model, struct process *space,
				    const struct mt_event *event, u64 address)
{
	struct site_key key = { space->index, event->tid, event->arg.stack, 0 };
	bool again = was_freed(model, space, address);
	u32 index;

	if (model->recording.sample_bytes)
		return;
	if (space->has_older_blocks && !again) {
		space->older_frees++;
		return;
	}
	model->unknown_frees++;
	index = site_index(model, key);
	model->sites.at[index].misuses[again ? DOUBLE_FREE : INVALID_FREE]++;
}

static void release(struct model *model, struct process *space, const struct mt_event *event,
		    u64 address)
{
	struct blocks *blocks = blocks_of(space, event->arg.heap.pool);
	struct block *block = blocks_find(blocks, address);
	u64 age, key = free_key(space, address);
	struct amount amount;

	if (unlikely(!block)) {
		release_unknown(model, space, event, address);
		return;
	}
	amount = uncount(model, space, block);
	if (likely(!event->arg.heap.pool)) {
		age = (event->time / BLOCK_TICK - block->born) & BLOCK_FIELD_MAX;
		age = max(age * BLOCK_TICK,
			  model->recording.flags & MT_TRACE_COARSE ? SHORTEST_COARSE_LIFE : 0);
		model->histograms.lifetimes[bucket_of(age)] += amount.objects;
		/* Under sampling, the allocations in between are not seen. */
		if (model->newest_blocks[event->tid % RECENT_THREADS] == address &&
		    !model->recording.sample_bytes)
			model->sites.at[block->site].temporaries++;
	}
	model->recent_frees[key % RECENT_FREES] = key;
	blocks_remove(blocks, block);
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
	block->born = (event->time - event->arg.heap.age) / BLOCK_TICK;
	model->newest_blocks[event->tid % RECENT_THREADS] = event->arg.heap.age ? 0 :
										  block->address;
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

bool model_recently_freed(struct model *model, const struct mt_event *free_event)
{
	return was_freed(model, process_of(model, free_event)->space, free_event->arg.heap.address);
}

void heap_end(struct model *model, struct process *space)
{
	vec_for_each(index, &space->sites)
		note_peak(model, &model->sites.at[*index]);
	model->heap -= space->heap;
	count_sizes(&model->ended_sizes, &space->blocks);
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
			model->sites.at[*index].pinned = 0;
		}
	}
	for (; count; count--, entry++) {
		u32 index = site_index(
			model, (struct site_key){ space->index, entry->tid, entry->stack, 0 });

		model->sites.at[index].touched = entry->touched;
		model->sites.at[index].idle = entry->idle;
		model->sites.at[index].pinned = entry->pinned;
	}
}
