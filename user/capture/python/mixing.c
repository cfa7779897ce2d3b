// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/python/mixing.h"

#include <sys/mman.h>

/* Before 3.10, and from then on. */
#define SMALL_ARENA_BYTES (256 << 10)
#define LARGE_ARENA_BYTES (1 << 20)

struct mixer {
	struct code_maps *maps;
	const struct mt_python_frame *frames;
	u32 locations[MT_MAX_PYTHON_FRAMES]; /* of those */
	size_t count, next;
	struct located_stack mixed;
};

static void add(struct located_stack *stack, u32 location)
{
	if (stack->depth == MT_MAX_FRAMES) {
		stack->cut = true;
		return;
	}
	stack->locations[stack->depth] = location;
	stack->depth++;
}

/* Those that one native call of the evaluator runs. */
static void add_run_of_frames(struct mixer *mixer)
{
	bool is_entry = false;

	for (; mixer->next < mixer->count && !is_entry; mixer->next++) {
		is_entry = mixer->frames[mixer->next].is_entry;
		if (mixer->locations[mixer->next])
			add(&mixer->mixed, mixer->locations[mixer->next]);
	}
}

static void add_remaining_frames(struct mixer *mixer)
{
	while (mixer->next < mixer->count)
		add_run_of_frames(mixer);
}

/* Returns false if a code object's record was lost. */
static bool locate_frames(struct mixer *mixer, u32 ring)
{
	struct code_maps *maps = mixer->maps;
	size_t i;

	for (i = 0; i < mixer->count; i++) {
		u32 code = python_code_find(&maps->python, ring, mixer->frames[i].code);

		if (!code)
			return false;
		mixer->locations[i] = python_location(&maps->python, &maps->objects, code,
						      mixer->frames[i].instruction);
	}
	return mixer->count;
}

static size_t count_entries(const struct mixer *mixer)
{
	size_t i, count = 0;

	for (i = 0; i < mixer->count; i++)
		count += mixer->frames[i].is_entry != 0;
	return count;
}

static size_t count_evaluators(const struct code_maps *maps, const struct located_stack *stack)
{
	size_t i, count = 0;

	for (i = 0; i < stack->depth; i++)
		count += location_is(maps, stack->locations[i], IN_EVALUATOR);
	return count;
}

static bool is_machinery(const struct code_maps *maps, u32 location)
{
	return location_is(maps, location, IN_INTERPRETER) &&
	       !location_is(maps, location, IN_EVALUATOR);
}

/* If the call is the interpreter's own, its frames stay for now: they tell what a mapping is for. */
static size_t count_kept_frames(const struct code_maps *maps, const struct located_stack *stack)
{
	size_t count = 0;

	while (count < stack->depth && location_is(maps, stack->locations[count], IN_WRAPPER))
		count++;
	while (count < stack->depth && is_machinery(maps, stack->locations[count]))
		count++;
	return count;
}

/*
 * Each call of the evaluator gets the next run of frames. A call that is just beginning or ending
 * has none, and only the innermost can be doing so.
 */
static void interleave(struct mixer *mixer, const struct located_stack *native)
{
	size_t i, kept = count_kept_frames(mixer->maps, native);
	size_t evaluators = count_evaluators(mixer->maps, native);
	bool skips = !mixer->mixed.cut && evaluators == count_entries(mixer) + 1;

	for (i = 0; i < native->depth; i++) {
		u32 location = native->locations[i];

		if (i < kept || !location_is(mixer->maps, location, IN_INTERPRETER)) {
			add(&mixer->mixed, location);
			continue;
		}
		if (location_is(mixer->maps, location, IN_EVALUATOR)) {
			evaluators--;
			if (!skips)
				add_run_of_frames(mixer);
			skips = false;
		}
		if (!evaluators && !native->cut)
			add_remaining_frames(mixer);
	}
	add_remaining_frames(mixer);
}

bool mix_python_frames(struct code_maps *maps, const struct mt_event *event,
		       struct located_stack *stack)
{
	struct mt_text frames = event->text[MT_TEXT_PYTHON_FRAMES];
	struct mixer mixer;
	bool is_known;

	mixer.maps = maps;
	mixer.frames = frames.data;
	mixer.count = min(frames.size / sizeof(*mixer.frames), MT_MAX_PYTHON_FRAMES);
	mixer.next = 0;
	mixer.mixed.depth = 0;
	mixer.mixed.is_mixed = true;
	mixer.mixed.cut = stack->cut || event->arg.python_stack.cut;
	is_known = locate_frames(&mixer, event->arg.python_stack.ring);
	python_codes_end_stack(&maps->python, event->arg.python_stack.ring);
	if (!is_known)
		return false;
	interleave(&mixer, stack);
	if (mixer.mixed.depth)
		*stack = mixer.mixed;
	return mixer.mixed.depth;
}

static size_t count_inner_machinery(const struct code_maps *maps, const struct located_stack *stack)
{
	size_t count = 0;

	while (count < stack->depth && is_machinery(maps, stack->locations[count]))
		count++;
	return count;
}

void drop_inner_machinery(const struct code_maps *maps, struct located_stack *stack)
{
	if (stack->is_mixed)
		drop_inner_frames(stack, min(count_inner_machinery(maps, stack), stack->depth - 1));
}

void mark_python_arena(struct code_maps *maps, struct located_stack *stack)
{
	size_t count = count_inner_machinery(maps, stack);

	if (!count)
		return;
	drop_inner_frames(stack, count - 1);
	stack->locations[0] = python_arena_location(&maps->python, &maps->objects);
}

bool has_shape_of_arena(const struct mt_event *event)
{
	const struct mt_map_call *call = &event->arg.map;

	return event->type == MT_MMAP && call->flags == (MAP_PRIVATE | MAP_ANONYMOUS) &&
	       !call->old && (call->size == SMALL_ARENA_BYTES || call->size == LARGE_ARENA_BYTES);
}
