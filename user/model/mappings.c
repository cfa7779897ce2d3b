// SPDX-License-Identifier: GPL-2.0-or-later
/* mmap, munmap, mremap and brk, in whole pages as the kernel does them. */
#include "model/internal.h"

#include <linux/mman.h>

struct change {
	struct model *model;
	struct process *space;
	const struct mt_event *event;
};

static void uncount(void *context, const struct range *range)
{
	const struct change *change = context;
	u64 size = range->end - range->start;

	change->model->sites.at[range->owner].mapped -= size;
	change->space->mapped -= size;
	change->model->mapped -= size;
}

static void unmap(struct change *change, u64 start, u64 size)
{
	ranges_remove(&change->space->mappings, start, start + size, uncount, change);
}

static enum mapping_kind kind_of(const struct model *model, const struct mt_event *event)
{
	if (event->type == MT_MMAP && event->arg.map.flags & (MAP_STACK | MAP_GROWSDOWN))
		return MAPPED_AS_STACK;
	return event->type == MT_BRK ? MAPPED_BY_ALLOCATOR :
				       model->catalog.stacks.at[event->arg.stack].mapping_kind;
}

static void map(struct change *change, u64 start, u64 size)
{
	const struct mt_event *event = change->event;
	struct site_key key = { change->space->index, event->tid, event->arg.stack, 0 };
	struct range range = { start, start + size, site_index(change->model, key),
			       kind_of(change->model, event) };

	if (range.end < range.start)
		return;
	ranges_set(&change->space->mappings, range, uncount, change);
	change->model->sites.at[range.owner].ever_mapped += size;
	change->model->sites.at[range.owner].mapped += size;
	change->space->mapped += size;
	change->model->mapped += size;
}

static void move_break(struct change *change, u64 from, u64 to)
{
	if (to > from)
		map(change, from, to - from);
	else
		unmap(change, to, from - to);
}

void mappings_apply(struct model *model, const struct mt_event *event)
{
	struct change change = { model, process_of(model, event)->space, event };
	const __typeof__(event->arg.map) *call = &event->arg.map;

	if (call->error)
		return;
	if (event->type == MT_BRK) {
		move_break(&change, page_round_up(call->old), page_round_up(call->address));
		return;
	}
	if (event->type == MT_MREMAP && !(call->flags & MREMAP_DONTUNMAP))
		unmap(&change, call->old, page_round_up(call->old_size));
	if (event->type == MT_MUNMAP)
		unmap(&change, call->address, page_round_up(call->size));
	else
		map(&change, call->address, page_round_up(call->size));
}
