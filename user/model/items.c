// SPDX-License-Identifier: GPL-2.0-or-later
/* Annotated items. They are kept as ranges, so that any part of an arena goes in one step. */
#include "model/internal.h"

void pool_note_size(struct pool *pool, u64 size)
{
	pool->item_size = !pool->item_size || pool->item_size == size ? size : MIXED_SIZES;
}

static void uncount(void *model, const struct range *range)
{
	struct site *site = &((struct model *)model)->sites.at[range->owner];

	site->live -= range->end - range->start;
	site->live_objects -= (double)(range->end - range->start) / (double)range->bias;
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
	u64 bytes = range.end - range.start, count = bytes / range.bias;
	struct site *site;

	range.owner = site_index(model, key);
	ranges_set(items_of(space, key.pool), range, uncount, model);
	pool_note_size(&model->pools.at[key.pool], range.bias);
	site = &model->sites.at[range.owner];
	site->allocated += bytes;
	site->live += bytes;
	site->allocations += (double)count;
	site->live_objects += (double)count;
}

/* A release that is reported as a misuse changes nothing. */
static void release(struct model *model, struct process *space, struct site_key key,
		    struct range range)
{
	const struct range *live = ranges_find(items_of(space, key.pool), range.start, range.end);
	enum misuse misuse = live ? OTHER_ITEM_SIZE : NO_SUCH_ITEM;
	u32 index;

	if (live && live->bias == range.bias) {
		ranges_remove(items_of(space, key.pool), range.start, range.end, uncount, model);
	} else if (!live && space->has_older_blocks) {
		space->older_frees++;
	} else {
		index = site_index(model, key);
		model->sites.at[index]
			.misuses[model->pools.at[key.pool].item_size ? misuse : UNKNOWN_NAME]++;
	}
}

void items_apply(struct model *model, const struct mt_event *event)
{
	const __typeof__(event->arg.item) *item = &event->arg.item;
	struct process *space = process_of(model, event)->space;
	struct site_key key = { space->index, event->tid, item->stack, item->pool };
	struct range range = { item->address, item->address + item->count * item->size, 0,
			       item->size };

	if (event->type == MT_COUNTED) {
		model->pools.at[key.pool].counter += item->count;
		model->pools.at[key.pool].is_counter = true;
	} else if (event->type == MT_ARENA_RESET) {
		map_for_each(pool, &space->items)
			ranges_remove(pool->pointer, range.start, range.end, uncount, model);
	} else if (range.start < range.end) {
		(event->type == MT_ITEM_ALLOC ? allocate : release)(model, space, key, range);
	}
}

void items_free(struct process *space)
{
	map_for_each(pool, &space->items) {
		ranges_free(pool->pointer);
		free(pool->pointer);
	}
	map_free(&space->items);
}
