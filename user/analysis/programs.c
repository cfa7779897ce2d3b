// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/programs.h"

#include <fnmatch.h>

/* A shell, or a tool such as env or timeout, stays below this. */
#define LARGE_PROGRAM_BYTES (4 << 20)

/* From the least likely to be what the user asked about. */
enum standing { NO_PROGRAM, SMALL_SYSTEM_PROGRAM, SMALL_PROGRAM, LARGE_PROGRAM };

struct candidate {
	u32 object;
	enum standing standing;
	u64 bytes;
};

static bool matches_any(const char *path, const char *const *globs, size_t count)
{
	size_t i;

	for (i = 0; i < count; i++)
		if (fnmatch(globs[i], path, 0) == 0)
			return true;
	return false;
}

/* A trace does not say, so this goes by the name, as pprof does. */
static bool is_program(const struct object *object)
{
	static const char *const others[] = { "", "[[]*", "*.so", "*.so[._][0-9]*",
					      "*.so (deleted)" };

	return !matches_any(base_name(object->path), others, ARRAY_SIZE(others));
}

static bool is_system_program(const struct object *object)
{
	static const char *const places[] = { "/bin/*", "/sbin/*", "/usr/bin/*", "/usr/sbin/*" };

	return matches_any(object->path, places, ARRAY_SIZE(places));
}

/* The outermost program on the stack, or 0. */
static u32 program_of_stack(const struct catalog *catalog, const struct stack *stack)
{
	u32 i;

	for (i = stack->nr_frames; i > 0; i--) {
		u32 object = catalog->locations.at[stack_frames(catalog, stack)[i - 1]].object;

		if (is_program(&catalog->objects.at[object]))
			return object;
	}
	return 0;
}

static u32 program_of_process(const struct model *model, const struct process *process)
{
	const struct catalog *catalog = &model->catalog;

	vec_for_each(index, &process->sites) {
		u32 stack = model->sites.at[*index].key.stack;
		u32 object = program_of_stack(catalog, &catalog->stacks.at[stack]);

		if (object)
			return object;
	}
	return 0;
}

static struct candidate candidate_of(const struct model *model, const struct process *process)
{
	struct candidate candidate = {
		.object = program_of_process(model, process),
		.bytes = recording_has_heap(&model->recording) ? process->peak_heap :
								 process->peak_rss,
	};

	if (!candidate.object)
		candidate.standing = NO_PROGRAM;
	else if (candidate.bytes >= LARGE_PROGRAM_BYTES)
		candidate.standing = LARGE_PROGRAM;
	else if (is_system_program(&model->catalog.objects.at[candidate.object]))
		candidate.standing = SMALL_SYSTEM_PROGRAM;
	else
		candidate.standing = SMALL_PROGRAM;
	return candidate;
}

/* A shell may hold more than the small tool that it runs, but its object is defined earlier. */
static bool outranks(const struct candidate *a, const struct candidate *b)
{
	if (a->standing != b->standing)
		return a->standing > b->standing;
	if (a->standing == SMALL_SYSTEM_PROGRAM)
		return a->object > b->object;
	return a->bytes > b->bytes;
}

u32 main_program(const struct model *model)
{
	struct candidate best = {};

	vec_for_each(process, &model->processes) {
		struct candidate candidate = candidate_of(model, *process);

		if (outranks(&candidate, &best))
			best = candidate;
	}
	return best.object;
}
