// SPDX-License-Identifier: GPL-2.0-or-later
/* Adding a scan's bytes up by the line that names their stacks. */
#include "analysis/frames.h"
#include "analysis/reach.h"

u32 line_id(struct line_ids *ids, const struct catalog *catalog, u32 stack)
{
	autofree char *key = NULL;
	frame_list frames = {};

	if (map_get(&ids->by_stack, stack))
		return map_get(&ids->by_stack, stack);
	list_frames(catalog, stack, &frames);
	key = naming_key(&frames);
	vec_free(&frames);
	map_set(&ids->by_stack, stack, intern(&ids->keys, key, strlen(key), NULL));
	return map_get(&ids->by_stack, stack);
}

void line_ids_free(struct line_ids *ids)
{
	intern_free(&ids->keys);
	map_free(&ids->by_stack);
}

void add_to_line(struct line_sums *sums, u32 line, u32 stack, u64 bytes)
{
	struct line_sum *sum;

	if (!map_get(&sums->positions, line))
		map_set(&sums->positions, line, sums->list.count + 1);
	sum = vec_reach(&sums->list, map_get(&sums->positions, line) - 1);
	sum->bytes += bytes;
	if (sum->line && bytes <= sum->stack_bytes)
		return;
	sum->line = line;
	sum->stack = stack;
	sum->stack_bytes = bytes;
}

struct line_sum largest_line(const struct line_sums *sums, u32 but)
{
	struct line_sum largest = {};

	vec_for_each(sum, &sums->list)
		if (sum->line != but && (!largest.line || sum->bytes > largest.bytes))
			largest = *sum;
	return largest;
}

void line_sums_free(struct line_sums *sums)
{
	vec_free(&sums->list);
	map_free(&sums->positions);
}
