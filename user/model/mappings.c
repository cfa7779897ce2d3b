// SPDX-License-Identifier: GPL-2.0-or-later
/* mmap, munmap, mremap, brk, shmat and shmdt, in whole pages as the kernel does them. */
#include "model/internal.h"

#include <linux/mman.h>

struct mapping_call {
	struct model *model;
	struct process *space;
	const struct mt_event *event;
};

static void count_for_caller(const struct mapping_call *call, const struct site *site, s64 change)
{
	const struct catalog *catalog = &call->model->catalog;
	u32 location = stack_frames(catalog, &catalog->stacks.at[site->key.stack])[0];
	struct process *space = call->space;
	s64 bytes = (s64)map_get(&space->mapped_by, location) + change;

	if (bytes <= 0) {
		map_remove(&space->mapped_by, location);
		return;
	}
	map_set(&space->mapped_by, location, bytes);
	if ((u64)bytes > map_get(&space->most_mapped_by, location))
		map_set(&space->most_mapped_by, location, bytes);
}

static void subtract_from_totals(void *context, const struct range *range)
{
	const struct mapping_call *call = context;
	u64 size = range->end - range->start;
	struct site *site = &call->model->sites.at[range->owner];

	if (site->largest_anonymous)
		count_for_caller(call, site, -(s64)size);
	if (range->bias == MAPPED_AS_ARENA)
		call->space->arenas -= size;
	site->mapped -= size;
	call->space->mapped -= size;
	call->model->mapped -= size;
}

static void unmap(struct mapping_call *call, u64 start, u64 size)
{
	ranges_remove(&call->space->mappings, start, start + size, subtract_from_totals, call);
}

static enum mapping_kind kind_of(const struct model *model, const struct mt_event *event)
{
	if (event->type == MT_BRK)
		return MAPPED_BY_ALLOCATOR;
	if (event->type == MT_MMAP && event->arg.map.flags & MT_MAP_SEGMENT)
		return MAPPED_AS_SEGMENT;
	if (event->type == MT_MMAP && event->arg.map.flags & (MAP_STACK | MAP_GROWSDOWN))
		return MAPPED_AS_STACK;
	return model->catalog.stacks.at[event->arg.stack].mapping_kind;
}

static bool is_private_and_anonymous(const struct mt_event *event)
{
	return event->type == MT_MMAP &&
	       (event->arg.map.flags & (MAP_TYPE | MAP_ANONYMOUS)) == (MAP_PRIVATE | MAP_ANONYMOUS);
}

static void map(struct mapping_call *call, u64 start, u64 size)
{
	struct model *model = call->model;
	struct range range = {
		.start = start,
		.end = start + size,
		.owner = site_index(model, site_key_of(call->space, call->event, 0)),
		.bias = kind_of(model, call->event),
	};
	struct site *site = &model->sites.at[range.owner];

	if (range.end < range.start)
		return;
	ranges_set(&call->space->mappings, range, subtract_from_totals, call);
	if (is_outside_heap(range.bias) && is_private_and_anonymous(call->event) &&
	    model->catalog.stacks.at[site->key.stack].nr_frames)
		site->largest_anonymous = max(site->largest_anonymous, size);
	if (site->largest_anonymous)
		count_for_caller(call, site, (s64)size);
	if (range.bias == MAPPED_AS_ARENA)
		call->space->arenas += size;
	call->space->peak_arenas = max(call->space->peak_arenas, call->space->arenas);
	site->ever_mapped += size;
	site->mapped += size;
	call->space->mapped += size;
	model->mapped += size;
}

static void move_break(struct mapping_call *call, u64 from, u64 to)
{
	if (to > from)
		map(call, from, to - from);
	else
		unmap(call, to, from - to);
}

static void detach_segment(struct mapping_call *call, u64 address)
{
	const struct range *segment = ranges_find(&call->space->mappings, address, address + 1);

	if (segment && segment->start == address && segment->bias == MAPPED_AS_SEGMENT)
		unmap(call, address, segment->end - address);
}

/* An older trace may name no size. The usual huge page takes the place of a page of table entries. */
static u64 whole_pages(const struct mt_event *event, u64 page)
{
	const struct mt_map_call *call = &event->arg.map;
	unsigned int shift = call->flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
	u64 huge = shift ? 1ULL << shift : page / sizeof(u64) * page;

	if (event->type != MT_MMAP || !(call->flags & MAP_HUGETLB) || huge > MAX_ADDRESS)
		return round_up(call->size, page);
	return round_up(call->size, huge);
}

void mappings_apply(struct model *model, const struct mt_event *event)
{
	struct mapping_call call = { .model = model,
				     .space = process_of(model, event)->space,
				     .event = event };
	u64 address = event->arg.map.address;
	u64 page = recording_page_bytes(&model->recording);
	u64 size = whole_pages(event, page);

	if (event->arg.map.error)
		return;
	if (event->type == MT_MREMAP && !(event->arg.map.flags & MT_MREMAP_DONTUNMAP))
		unmap(&call, event->arg.map.old, round_up(event->arg.map.old_size, page));

	if (event->type == MT_BRK)
		move_break(&call, round_up(event->arg.map.old, page), round_up(address, page));
	else if (event->type == MT_MUNMAP && !size && event->arg.map.flags & MT_MAP_SEGMENT)
		detach_segment(&call, address);
	else if (event->type == MT_MUNMAP)
		unmap(&call, address, size);
	else
		map(&call, address, size);
}
