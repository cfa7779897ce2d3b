// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/wrappers.h"

/* From the start of the function to its call of the allocator. */
#define THIN_LINES 6
/* Between the mean sizes of two callers' blocks. Less may be chance. */
#define SIZE_RATIO 2

/* The first site that was seen of one allocating line. */
struct first_use {
	struct frame caller;
	double mean_size;
};

struct search {
	struct model *model;
	struct map positions; /* in @uses, plus one, by function and line */
	VEC(struct first_use) uses;
};

static bool is_thin(const struct frame *frame)
{
	const struct function *function = frame->function;

	return function->role == ROLE_OWN && function->line && frame->line >= function->line &&
	       frame->line - function->line <= THIN_LINES;
}

static bool differ(const struct first_use *a, const struct first_use *b)
{
	if (a->caller.function == b->caller.function && a->caller.line == b->caller.line)
		return false;
	return a->mean_size >= SIZE_RATIO * b->mean_size ||
	       b->mean_size >= SIZE_RATIO * a->mean_size;
}

static void note_use(struct search *search, const struct frame *frame, struct first_use use)
{
	struct catalog *catalog = &search->model->catalog;
	u64 id = frame->function - catalog->functions.at;
	u64 key = id << 32 | frame->line, position = map_get(&search->positions, key);

	if (!position) {
		vec_push(&search->uses, use);
		map_set(&search->positions, key, search->uses.count);
	} else if (differ(vec_reach(&search->uses, position - 1), &use)) {
		catalog->functions.at[id].role = ROLE_WRAPPER;
	}
}

void mark_wrappers(struct model *model)
{
	struct search search = { .model = model };
	frame_list frames = {};

	vec_for_each(site, &model->sites) {
		const struct frame *frame;

		if (!site->allocated || site->key.pool)
			continue;
		list_frames(&model->catalog, site->key.stack, &frames);
		frame = frames.at;
		/* A function that calls itself has other callers, and passes no size on. */
		if (frames.count < 2 || !is_thin(frame) || frame[1].function == frame->function)
			continue;
		note_use(&search, frame,
			 (struct first_use){ frame[1],
					     (double)site->allocated / site->allocations });
	}
	vec_free(&frames);
	vec_free(&search.uses);
	map_free(&search.positions);
}
