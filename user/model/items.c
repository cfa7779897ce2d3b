// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Annotated items. They are kept as ranges, so that any part of an arena goes in one step.
 * The bias of a range is the size of its items.
 */
#include "model/internal.h"

void pool_note_size(struct pool *pool, u64 size)
{
	if (!pool->item_size)
		pool->item_size = size;
	else if (pool->item_size != size)
		pool->item_size = MIXED_SIZES;
}

static void subtract_from_totals(void *context, const struct range *range)
{
	struct model *model = context;
	struct site *site = &model->sites.at[range->owner];
	u64 bytes = range->end - range->start;

	site->live -= bytes;
	site->live_objects -= (double)bytes / (double)range->bias;
}

static struct ranges *items_of(struct process *space, u32 pool)
{
	if (!map_get(&space->items, pool))
		map_set_pointer(&space->items, pool, zalloc(sizeof(struct ranges)));
	return map_get_pointer(&space->items, pool);
}

static void allocate(struct model *model, struct process *space, struct site_key key,
		     struct range range)
{
	u64 bytes = range.end - range.start;
	u64 count = bytes / range.bias;
	struct site *site;

	range.owner = site_index(model, key);
	ranges_set(items_of(space, key.pool), range, subtract_from_totals, model);
	pool_note_size(&model->pools.at[key.pool], range.bias);
	site = &model->sites.at[range.owner];
	site->allocated += bytes;
	site->live += bytes;
	site->allocations += (double)count;
	site->live_objects += (double)count;
}

static enum misuse misuse_of_release(const struct pool *pool, bool found_items)
{
	if (!pool->item_size)
		return UNKNOWN_NAME;
	return found_items ? OTHER_ITEM_SIZE : NO_SUCH_ITEM;
}

/* A release that is reported as a misuse changes nothing. */
static void release(struct model *model, struct process *space, struct site_key key,
		    struct range range)
{
	struct ranges *items = items_of(space, key.pool);
	const struct range *live = ranges_find(items, range.start, range.end);

	if (live && live->bias == range.bias) {
		ranges_remove(items, range.start, range.end, subtract_from_totals, model);
	} else if (!live && space->has_older_blocks) {
		space->older_frees++;
	} else {
		enum misuse misuse = misuse_of_release(&model->pools.at[key.pool], live != NULL);

		site_for(model, key)->misuses[misuse]++;
	}
}

static void reset_arena(struct model *model, struct process *space, struct range arena)
{
	map_for_each(pool, &space->items)
		ranges_remove(pool->pointer, arena.start, arena.end, subtract_from_totals, model);
}

static void add_to_counter(struct pool *pool, u64 count)
{
	pool->counter += count;
	pool->is_counter = true;
}

void items_apply(struct model *model, const struct mt_event *event)
{
	struct process *space = process_of(model, event)->space;
	struct site_key key = site_key_of(space, event, event->arg.item.pool);
	struct range range = {
		.start = event->arg.item.address,
		.end = event->arg.item.address + event->arg.item.count * event->arg.item.size,
		.bias = event->arg.item.size,
	};
	bool has_items = range.start < range.end;

	if (event->type == MT_COUNTED)
		add_to_counter(&model->pools.at[key.pool], event->arg.item.count);
	else if (event->type == MT_ARENA_RESET)
		reset_arena(model, space, range);
	else if (event->type == MT_ITEM_ALLOC && has_items)
		allocate(model, space, key, range);
	else if (event->type == MT_ITEM_RELEASE && has_items)
		release(model, space, key, range);
}

void items_free(struct process *space)
{
	map_for_each(pool, &space->items) {
		ranges_free(pool->pointer);
		free(pool->pointer);
	}
	map_free(&space->items);
}
