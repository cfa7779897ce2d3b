// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/failures.h"
#include "proc/areas.h"
#include "proc/procfs.h"

#include <errno.h>
#include <linux/mman.h>

static bool has_failed_before(const struct model *model, const struct mt_event *event)
{
	vec_for_each(failure, &model->failures)
		if (failure->pid == event->pid && failure->stack == event->arg.failed.stack)
			return true;
	return false;
}

/* The limit was raised by what the engine usually takes, but that grows with threads and code. */
static void tell_of_excess(const struct stream *stream, u32 pid)
{
	struct engine *engine = stream->objects->engine;
	struct areas areas = {};
	u64 taken = 0;

	areas_read(&areas, pid);
	vec_for_each(area, &areas.list)
		if (engine->ops->owns_mapping(engine, &area->line))
			taken += area_size(area);
	areas_free(&areas);
	if (taken > engine->address_space)
		engine_notice(
			engine, false,
			"the %s engine took %s of the address space that ulimit -v allows process %u, so its allocations failed earlier",
			engine->ops->name, size_text(taken - engine->address_space).text, pid);
}

/* As they would be untraced. A process that dies of its failure may have gone by now. */
static void read_address_space(const struct stream *stream, struct mt_event *event)
{
	u64 ours = stream->objects->engine->address_space;
	autofree char *limits = read_proc(event->pid, "limits");
	autofree char *status = read_proc(event->pid, "status");
	u64 limit = limits ? text_field(limits, "Max address space") : 0;
	u64 mapped = status ? kilobyte_field(status, "VmSize") : 0;

	if (limit)
		tell_of_excess(stream, event->pid);
	event->arg.failed.limit = less(limit, ours);
	event->arg.failed.mapped = less(mapped, ours);
}

static void put_failure(const struct stream *stream, const struct mt_event *call, u64 stack,
			u64 size)
{
	const struct process *process = model_process(stream->model, call->pid);
	struct mt_event event = { MT_FAILED, call->pid, call->tid, call->time };

	event.arg.failed.stack = stack;
	event.arg.failed.size = size;
	event.arg.failed.is_mapping = is_mapping_call(call->type);
	event.text[MT_TEXT_NAME] = clipped(process ? process->name : NULL);
	if (!has_failed_before(stream->model, &event))
		read_address_space(stream, &event);
	sink_put(stream->sink, &event);
}

static bool makes_exception(const struct model *model, u32 stack)
{
	frame_list frames = {};
	bool found;

	list_frames(&model->catalog, stack, &frames);
	found = frames.count && !strcmp(frames.at[0].function->name, "__cxa_allocate_exception");
	vec_free(&frames);
	return found;
}

/* A nested one with a caller is the module's word that operator new, called there, may be throwing. */
void put_failed_allocation(const struct stream *stream, struct stack_resolver *stacks,
			   const struct mt_event *call)
{
	const struct mt_heap_call *heap = &call->arg.heap;

	/* A pool that is empty says nothing of the machine's memory. */
	if (heap->pool)
		return;
	if (!heap->nested)
		put_failure(stream, call, heap->stack, heap->size);
	else if (heap->caller && makes_exception(stream->model, heap->stack))
		put_failure(stream, call, stacks_of_caller(stacks, call->pid, heap->caller),
			    heap->size);
}

/* Programs try for huge pages, for a certain address or to grow in place, and then do without. */
static bool is_a_try(const struct mt_event *call)
{
	const struct mt_map_call *map = &call->arg.map;

	if (call->type == MT_MREMAP)
		return !(map->flags & MREMAP_MAYMOVE);
	return call->type == MT_MMAP && map->flags & (MAP_HUGETLB | MAP_FIXED_NOREPLACE);
}

/* An allocator has other ways to get memory. If they fail too, so does the call that is recorded. */
void put_failed_mapping(const struct stream *stream, const struct mt_event *call)
{
	const struct model *model = stream->model;
	const struct mt_map_call *map = &call->arg.map;
	bool is_allocators = model->catalog.stacks.at[map->stack].mapping_kind ==
			     MAPPED_BY_ALLOCATOR;

	if (map->error != ENOMEM || !map->size || call->type == MT_MUNMAP || is_a_try(call))
		return;
	if (!is_allocators || !(model->recording.flags & MT_TRACE_HEAP))
		put_failure(stream, call, map->stack, map->size);
}
