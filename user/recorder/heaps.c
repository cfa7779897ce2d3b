// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/heaps.h"

struct process_heaps {
	struct map blocks; /* a set of addresses, as a struct map *, by heap */
	struct map owners; /* that set, by a block's address */
	struct map defaults; /* heaps by tid */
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

void heaps_follow_slowly(struct heaps *heaps, struct mt_event *event)
{
	struct mt_heap_call *call = &event->arg.heap;
	struct process_heaps *process;
	u64 heap = call->heap;

	call->heap = 0;
	/* A block that is resized where it lies stays in its heap. */
	if (call->pool || call->address == call->old)
		return;
	process = heap ? heaps_of(heaps, event->pid) : map_get_pointer(&heaps->processes, event->pid);
	if (!process)
		return;
	remove_block(process, call->old);
	remove_block(process, call->address);
	heap = heap ?: map_get(&process->defaults, event->tid);
	if (heap && call->address && is_allocation(event->type))
		add_block(process, heap, call->address);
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

void heaps_change(struct heaps *heaps, const struct mt_event *event, struct sink *sink)
{
	if (!event->arg.heap.heap)
		return;
	if (event->type == MT_HEAP_DEFAULT)
		map_set(&heaps_of(heaps, event->pid)->defaults, event->tid, event->arg.heap.heap);
	else
		end_heap(heaps_of(heaps, event->pid), event, sink);
}

static void free_process(struct process_heaps *process)
{
	map_for_each(entry, &process->blocks)
		free_set(entry->pointer);
	map_free(&process->blocks);
	map_free(&process->owners);
	map_free(&process->defaults);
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
