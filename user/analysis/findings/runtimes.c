// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the user's lines behind a runtime that compiles and collects: a JVM, or V8. */
#include "analysis/findings/internal.h"
#include "analysis/frames.h"

/* A caller stands for those without names if it has this share of the named, and of all. */
#define OF_NAMED_PERCENT 90
#define OF_ALL_PERCENT 5
/* Blocks whose mean size differs by more are probably another caller's. */
#define SIZE_RATIO 1.25

/* The calls that reach one native function from generated code. */
struct doorway {
	u64 all_bytes, named_bytes;
	u64 all_blocks, named_blocks;
	/* Some stack shows it. In the others, frames that keep no frame pointer may be passed over. */
	bool lacks_names;
	struct map bytes_by_line;
	u32 line, stack; /* that has the most */
	u64 stack_bytes;
};

/* The native function that generated code called, or NULL. */
static const struct function *doorway_of(const frame_list *frames)
{
	vec_for_each(frame, frames)
		if (frame->function->language == LANGUAGE_GENERATED)
			return frame > frames->at ? frame[-1].function : NULL;
	return NULL;
}

static void add_named(struct doorway *doorway, u32 line, const struct row *row)
{
	u64 bytes = row->values[ALLOC_SPACE], sum = map_get(&doorway->bytes_by_line, line) + bytes;

	doorway->named_bytes += bytes;
	doorway->named_blocks += row->values[ALLOC_OBJECTS];
	map_set(&doorway->bytes_by_line, line, sum);
	if (line != doorway->line && sum <= map_get(&doorway->bytes_by_line, doorway->line))
		return;
	if (line != doorway->line || bytes > doorway->stack_bytes) {
		doorway->stack = row->stack;
		doorway->stack_bytes = bytes;
	}
	doorway->line = line;
}

static double mean_size(u64 bytes, u64 blocks)
{
	return (double)bytes / (double)max(blocks, 1);
}

static bool has_like_sizes(const struct doorway *doorway)
{
	double named = mean_size(doorway->named_bytes, doorway->named_blocks);
	double nameless = mean_size(doorway->all_bytes - doorway->named_bytes,
				    doorway->all_blocks - doorway->named_blocks);

	return named <= SIZE_RATIO * nameless && nameless <= SIZE_RATIO * named;
}

static bool has_usual_caller(const struct doorway *doorway)
{
	double percent = 100 * (double)map_get(&doorway->bytes_by_line, doorway->line);

	return doorway->lacks_names && doorway->line && has_like_sizes(doorway) &&
	       percent >= OF_NAMED_PERCENT * (double)doorway->named_bytes &&
	       percent >= OF_ALL_PERCENT * (double)doorway->all_bytes;
}

struct map find_usual_callers(const struct summary *summary, const u32 *line_of_stack)
{
	VEC(struct doorway) doorways = {};
	struct map nameless = {}; /* ids in @functions, by stack */
	struct intern functions = {};
	struct map callers = {};
	frame_list frames = {};

	vec_for_each(row, &summary->rows) {
		const struct function *function;
		struct doorway *doorway;
		u32 id;

		list_frames(&summary->model->catalog, row->stack, &frames);
		function = doorway_of(&frames);
		if (!function || !row->values[ALLOC_SPACE])
			continue;
		id = intern(&functions, function->name, strlen(function->name), NULL);
		doorway = vec_reach(&doorways, id);
		doorway->all_bytes += row->values[ALLOC_SPACE];
		doorway->all_blocks += row->values[ALLOC_OBJECTS];
		if (is_own_script(&frames.at[naming_frame(&frames)]))
			add_named(doorway, line_of_stack[row->stack], row);
		else
			map_set(&nameless, row->stack, id);
		doorway->lacks_names |= find_hidden_script(&frames) != NULL;
	}
	map_for_each(entry, &nameless)
		if (has_usual_caller(vec_reach(&doorways, entry->value)))
			map_set(&callers, entry->key, doorways.at[entry->value].stack);
	vec_for_each(doorway, &doorways)
		map_free(&doorway->bytes_by_line);
	vec_free(&doorways);
	map_free(&nameless);
	intern_free(&functions);
	vec_free(&frames);
	return callers;
}

/* Generated code touches little else than the objects that it makes, and so do these. */
static bool touches_collected_heap(const frame_list *frames)
{
	static const char *const allocators[] = { "MemAllocator::", "v8::internal::Factory",
						  "v8::internal::Heap::", NULL };

	vec_for_each(frame, frames) {
		if (frame->function->language == LANGUAGE_GENERATED)
			return frame == frames->at;
		if (starts_with_any(frame->function->name, allocators))
			return true;
	}
	return false;
}

static u64 collected_bytes(const struct model *model, const struct site *site, frame_list *frames)
{
	bool is_collectors = model->catalog.stacks.at[site->key.stack].mapping_kind ==
			     MAPPED_BY_COLLECTOR;
	u64 mapped = is_collectors && !site->allocated ? site->touched_at_peak : 0;

	if (!mapped && !site->faults)
		return 0;
	list_frames(&model->catalog, site->key.stack, frames);
	if (!is_own_script(&frames->at[naming_frame(frames)]))
		return 0;
	if (!touches_collected_heap(frames))
		return mapped;
	return mapped + site->faults * bytes_a_fault_sample(&model->recording);
}

void blame_collected_heap(const struct inquiry *inquiry, struct finding *finding)
{
	struct map sums = {}; /* by line */
	frame_list frames = {};
	u64 most = MIB;

	vec_for_each(index, &finding->process->sites) {
		const struct site *site = &inquiry->model->sites.at[*index];
		u32 line = inquiry->holdings.at[inquiry->holding_of[*index]].line;
		u64 bytes = collected_bytes(inquiry->model, site, &frames);
		u64 sum = map_get(&sums, line) + bytes;

		if (!bytes)
			continue;
		map_set(&sums, line, sum);
		if (sum < most)
			continue;
		most = sum;
		finding->stack = site->key.stack;
		finding->series = site->faults ? SERIES_FAULTED : SERIES_MAPPED;
	}
	map_free(&sums);
	vec_free(&frames);
}
