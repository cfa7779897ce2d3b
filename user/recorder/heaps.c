// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/heaps.h"

struct process_heaps {
	struct map blocks; /* a set of addresses, as a struct map *, by heap */
	struct map owners; /* that set, by a block's address */
	struct map defaults; /* heaps by tid */
	struct map ended; /* a set of the heaps whose own blocks have been given a free */
};

static struct process_heaps *heaps_of(struct heaps *heaps, u32 pid)
{
	if (!map_get(&heaps->processes, pid))
		map_set_pointer(&heaps->processes, pid, zalloc(sizeof(struct process_heaps)));
	return map_get_pointer(&heaps->processes, pid);
}

static void remove_block(struct process_heaps *process, u64 address)
{
	struct map *blocks = map_get_pointer(&process->owners, address);

	if (!blocks)
		return;
	map_remove(blocks, address);
	map_remove(&process->owners, address);
}

static void add_block(struct process_heaps *process, u64 heap, u64 address)
{
	struct map *blocks = map_get_pointer(&process->blocks, heap);

	if (!blocks) {
		blocks = zalloc(sizeof(*blocks));
		map_set_pointer(&process->blocks, heap, blocks);
	}
	map_set(blocks, address, true);
	map_set_pointer(&process->owners, address, blocks);
}

/* Returns false for the allocator's free of such a block. */
static bool follow_ended(struct process_heaps *process, const struct mt_event *event)
{
	if (!map_get(&process->ended, event->arg.heap.address))
		return true;
	map_remove(&process->ended, event->arg.heap.address);
	return event->type != MT_FREE;
}

bool heaps_follow_slowly(struct heaps *heaps, struct mt_event *event)
{
	struct mt_heap_call *call = &event->arg.heap;
	struct process_heaps *process;
	u64 heap = call->heap;

	call->heap = 0;
	/* A block that is resized where it lies stays in its heap. */
	if (call->pool || call->address == call->old)
		return true;
	process = heap ? heaps_of(heaps, event->pid) :
			 map_get_pointer(&heaps->processes, event->pid);
	if (!process)
		return true;
	remove_block(process, call->old);
	remove_block(process, call->address);
	heap = heap ?: map_get(&process->defaults, event->tid);
	if (heap && call->address && is_allocation(event->type))
		add_block(process, heap, call->address);
	return follow_ended(process, event);
}

static void free_set(struct map *blocks)
{
	map_free(blocks);
	free(blocks);
}

static void end_heap(struct process_heaps *process, const struct mt_event *end, struct sink *sink)
{
	struct mt_event release = { MT_FREE, end->pid, end->tid, end->time };
	struct map *blocks = map_get_pointer(&process->blocks, end->arg.heap.heap);

	if (map_get(&process->defaults, end->tid) == end->arg.heap.heap)
		map_remove(&process->defaults, end->tid);
	if (!blocks)
		return;
	map_for_each(block, blocks) {
		map_remove(&process->owners, block->key);
		release.arg.heap.address = block->key;
		if (end->type == MT_HEAP_DESTROY)
			sink_put(sink, &release);
	}
	map_remove(&process->blocks, end->arg.heap.heap);
	free_set(blocks);
}

/* A heap is itself a block, which some versions of mimalloc free with no call to see. */
static void free_descriptor(struct process_heaps *process, const struct mt_event *end,
			    const struct stream *stream)
{
	struct mt_event release = { MT_FREE, end->pid, end->tid, end->time,
				    .arg.heap.address = end->arg.heap.heap };

	if (!model_knows_block(stream->model, &release))
		return;
	remove_block(process, end->arg.heap.heap);
	map_set(&process->ended, end->arg.heap.heap, true);
	sink_put(stream->sink, &release);
}

void heaps_change(struct heaps *heaps, const struct mt_event *event, const struct stream *stream)
{
	struct process_heaps *process = heaps_of(heaps, event->pid);

	if (!event->arg.heap.heap)
		return;
	if (event->type == MT_HEAP_DEFAULT) {
		map_set(&process->defaults, event->tid, event->arg.heap.heap);
		return;
	}
	end_heap(process, event, stream->sink);
	free_descriptor(process, event, stream);
}

static void free_process(struct process_heaps *process)
{
	map_for_each(entry, &process->blocks)
		free_set(entry->pointer);
	map_free(&process->blocks);
	map_free(&process->owners);
	map_free(&process->defaults);
	map_free(&process->ended);
	free(process);
}

void heaps_forget_process(struct heaps *heaps, u32 pid)
{
	struct process_heaps *process = map_get_pointer(&heaps->processes, pid);

	if (!process)
		return;
	free_process(process);
	map_remove(&heaps->processes, pid);
}

void heaps_free(struct heaps *heaps)
{
	map_for_each(entry, &heaps->processes)
		free_process(entry->pointer);
	map_free(&heaps->processes);
}
