// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Allocations and frees.
 *
 * A new peak must not cost a pass over the sites. It only begins a new epoch,
 * and a site notes what it held the first time that it changes in an epoch.
 * The model has epochs for the peak of all processes together, and each process for its own.
 */
#include "model/internal.h"

#include <math.h>

/* With MT_TRACE_COARSE, lifetimes shorter than this many nanoseconds cannot be told apart. */
#define SHORTEST_COARSE_LIFE 32768

/* Set in every key, so that none matches an unused entry of model.recent_frees. */
#define FREE_KEY_USED (1ULL << 63)

static bool is_unchanged_since_peak(const struct model *model, const struct site *site)
{
	return site->peak_epoch != model->peak_epoch;
}

/* To be called before the site's live blocks change. */
mt_inline void note_peak(const struct model *model, const struct process *space, struct site *site)
{
	if (unlikely(site->own_peak_epoch != space->peak_epoch)) {
		site->own_peak_epoch = space->peak_epoch;
		site->at_own_peak = site->live;
	}
	if (likely(!is_unchanged_since_peak(model, site)))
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
	return has_live_space(site_process(model, site)) ? site->live : 0;
}

double site_peak_objects(const struct model *model, const struct site *site)
{
	if (!is_unchanged_since_peak(model, site))
		return site->objects_at_peak;
	return has_live_space(site_process(model, site)) ? site->live_objects : 0;
}

u64 site_own_peak(const struct model *model, const struct site *site)
{
	if (site->key.pool)
		return 0;
	if (site->own_peak_epoch == site_process(model, site)->peak_epoch)
		return site->at_own_peak;
	return site->live;
}

/* What one recorded block stands for. */
struct amount {
	double objects;
	u64 bytes;
};

mt_out_of_line struct amount sampled_amount(const struct model *model, u64 size)
{
	double weight = sample_weight(&model->recording, size);

	return (struct amount){ .objects = weight, .bytes = llround(weight * (double)size) };
}

mt_inline struct amount amount_of(const struct model *model, u64 size)
{
	if (unlikely(model->recording.sample_bytes))
		return sampled_amount(model, size);
	return (struct amount){ .objects = 1, .bytes = size };
}

mt_out_of_line struct blocks *blocks_of_pool(struct process *space, u32 pool)
{
	if (!map_get(&space->pools, pool))
		map_set_pointer(&space->pools, pool, zalloc(sizeof(struct blocks)));
	return map_get_pointer(&space->pools, pool);
}

mt_inline struct blocks *blocks_of(struct process *space, u32 pool)
{
	return likely(!pool) ? &space->blocks : blocks_of_pool(space, pool);
}

/* The number of bits in @value. One is appended first, since clz is undefined for 0. */
static unsigned int bucket_of(u64 value)
{
	return NR_BUCKETS - 1 - __builtin_clzll(value << 1 | 1);
}

mt_inline void grow_heap(struct model *model, struct process *space, u64 bytes, u64 time)
{
	space->heap += bytes;
	space->calls++;
	if (space->heap > space->peak_heap) {
		space->peak_heap = space->heap;
		space->peak_epoch++;
		space->calls_at_peak = space->calls;
	}
	model->heap += bytes;
	if (model->heap > model->peak_heap) {
		model->peak_heap = model->heap;
		model->peak_time = time;
		model->peak_epoch++;
	}
}

mt_inline void add_to_totals(struct model *model, struct process *space, struct site *site,
			     u64 size, const struct mt_event *event)
{
	struct amount amount = amount_of(model, size);

	note_peak(model, space, site);
	site->allocated += amount.bytes;
	site->allocations += amount.objects;
	site->live += amount.bytes;
	site->live_objects += amount.objects;
	if (unlikely(site->key.pool)) {
		pool_note_size(&model->pools.at[site->key.pool], size);
		return;
	}
	/* The histograms of a checkpoint have the blocks that it replays. */
	if (likely(!event->arg.heap.age))
		model->histograms.sizes[bucket_of(size)] += amount.objects;
	grow_heap(model, space, amount.bytes, event->time);
}

mt_inline struct amount subtract_from_totals(struct model *model, struct process *space,
					     const struct block *block)
{
	struct site *site = &model->sites.at[block->site];
	struct amount amount = amount_of(model, block->size);

	note_peak(model, space, site);
	site->live -= amount.bytes;
	site->live_objects -= amount.objects;
	if (likely(!site->key.pool)) {
		space->heap -= amount.bytes;
		model->heap -= amount.bytes;
	}
	return amount;
}

static u64 free_key(const struct process *space, u64 address)
{
	return mt_hash(space->serial * MT_GOLDEN_RATIO, address) | FREE_KEY_USED;
}

static void remember_free(struct model *model, const struct process *space, u64 address)
{
	u64 key = free_key(space, address);

	model->recent_frees[key % RECENT_FREES] = key;
}

static bool was_recently_freed(const struct model *model, const struct process *space, u64 address)
{
	u64 key = free_key(space, address);

	return model->recent_frees[key % RECENT_FREES] == key;
}

mt_out_of_line void release_unknown(struct model *model, struct process *space,
				    const struct mt_event *event, u64 address)
{
	enum misuse misuse = was_recently_freed(model, space, address) ? DOUBLE_FREE : INVALID_FREE;

	/* Under sampling, most blocks are unknown. */
	if (model->recording.sample_bytes)
		return;
	if (space->has_older_blocks && misuse == INVALID_FREE) {
		space->older_frees++;
		return;
	}
	model->unknown_frees++;
	site_for(model, site_key_of(space, event, 0))->misuses[misuse]++;
}

mt_inline void count_lifetime(struct model *model, struct process *space,
			      const struct mt_event *event, const struct block *block,
			      double objects)
{
	u64 age = block_age(block, event->time);
	bool is_newest = thread_of(model, space, event->tid)->newest_block == block->address;

	if (model->recording.flags & MT_TRACE_COARSE)
		age = max(age, SHORTEST_COARSE_LIFE);
	model->histograms.lifetimes[bucket_of(age)] += objects;
	/* Under sampling, the thread may have allocated since without our seeing it. */
	if (is_newest && !model->recording.sample_bytes)
		model->sites.at[block->site].temporaries++;
}

/* Returns false, and changes no total, if there is no such block. */
mt_inline bool release_known(struct model *model, struct process *space,
			     const struct mt_event *event, u64 address)
{
	struct blocks *blocks = blocks_of(space, event->arg.heap.pool);
	struct block *block = blocks_find(blocks, address);
	struct amount amount;

	if (unlikely(!block))
		return false;
	amount = subtract_from_totals(model, space, block);
	if (likely(!event->arg.heap.pool))
		count_lifetime(model, space, event, block, amount.objects);
	remember_free(model, space, address);
	blocks_remove(blocks, block);
	return true;
}

mt_out_of_line void release(struct model *model, const struct mt_event *event, u64 address)
{
	struct process *space = process_of(model, event)->space;

	if (address && !release_known(model, space, event, address))
		release_unknown(model, space, event, address);
}

/* Its address has been handed out again. */
mt_out_of_line void drop_stale_block(struct model *model, struct process *space,
				     const struct block *block, u32 pool)
{
	/* A pool may be emptied without a free for each block; malloc's heap may not. */
	if (!pool)
		model->missed_frees++;
	subtract_from_totals(model, space, block);
}

mt_inline void acquire(struct model *model, struct process *space, const struct mt_event *event)
{
	const struct mt_heap_call *call = &event->arg.heap;
	struct blocks *blocks = blocks_of(space, call->pool);
	u64 size = min(call->size, BLOCK_FIELD_MAX);
	struct block *block;
	bool found;
	u32 site;

	if (unlikely(call->age))
		blocks_expect_replay(blocks);
	block = blocks_add(blocks, call->address, &found);
	if (unlikely(found))
		drop_stale_block(model, space, block, call->pool);
	/* A block with an age is replayed from a checkpoint, so it is not its thread's newest. */
	thread_of(model, space, event->tid)->newest_block = call->age ? 0 : call->address;
	site = site_index(model, site_key_of(space, event, call->pool));
	block->size = size;
	block->born = (event->time - call->age) / BLOCK_TICK;
	block->site = site;
	add_to_totals(model, space, &model->sites.at[site], size, event);
	if (unlikely(event->type != MT_MALLOC))
		catalog_note_allocation(&model->catalog, call->stack, event->type);
}

void heap_apply_allocation(struct model *model, const struct mt_event *event)
{
	struct process *space = process_of(model, event)->space;

	if (unlikely(event->arg.heap.old))
		release(model, event, event->arg.heap.old);
	if (likely(event->arg.heap.address))
		acquire(model, space, event);
}

void heap_apply_free(struct model *model, const struct mt_event *event)
{
	release(model, event, event->arg.heap.address);
}

bool model_put_known_free(struct model *model, const struct mt_event *event)
{
	if (!release_known(model, process_of(model, event)->space, event, event->arg.heap.address))
		return false;
	model->recording.ended = event->time;
	return true;
}

bool model_knows_block(struct model *model, const struct mt_event *free_event)
{
	struct process *space = process_of(model, free_event)->space;
	const struct blocks *blocks = blocks_of(space, free_event->arg.heap.pool);

	return blocks_find(blocks, free_event->arg.heap.address) != NULL;
}

bool model_recently_freed(struct model *model, const struct mt_event *free_event)
{
	const struct process *space = process_of(model, free_event)->space;

	return was_recently_freed(model, space, free_event->arg.heap.address);
}

void heap_end(struct model *model, struct process *space)
{
	vec_for_each(index, &space->sites)
		note_peak(model, space, &model->sites.at[*index]);
	model->heap -= space->heap;
	blocks_count_sizes(&space->blocks, &model->ended_sizes);
}
