// SPDX-License-Identifier: GPL-2.0-or-later
/* The holders of all processes, each with its main line and the way there. */
#include "analysis/reach.h"

static u32 step_back(const struct holder *holder, u32 stack)
{
	vec_for_each(site, &holder->sites)
		if (site->stack == stack)
			return site->from;
	return 0;
}

/* It is followed from its end. A line that comes again only closes a loop, which is left out. */
static void find_path(struct ranked_holder *ranked, const struct catalog *catalog,
		      struct line_ids *ids)
{
	VEC(u32) backwards = {};
	u32 stack = ranked->main.stack;
	struct map seen = {};
	size_t i;

	for (i = 0; stack && i < ranked->holder->sites.count; i++) {
		u32 line = line_id(ids, catalog, stack);
		u64 position = map_get(&seen, line);

		if (position && position <= backwards.count &&
		    line_id(ids, catalog, backwards.at[position - 1]) == line) {
			backwards.count = position;
		} else {
			vec_push(&backwards, stack);
			map_set(&seen, line, backwards.count);
		}
		stack = step_back(ranked->holder, stack);
	}
	for (i = backwards.count; i > 0; i--)
		vec_push(&ranked->path, backwards.at[i - 1]);
	vec_free(&backwards);
	map_free(&seen);
}

static void add_holder(holder_list *list, const struct summary *summary, struct line_ids *ids,
		       struct ranked_holder ranked)
{
	const struct catalog *catalog = &summary->model->catalog;
	struct line_sums sums = {};

	ranked.bytes = ranked.holder->bytes;
	vec_for_each(site, &ranked.holder->sites) {
		if (is_stack_suppressed(summary, site->stack))
			ranked.bytes = less(ranked.bytes, site->bytes);
		else
			add_to_line(&sums, line_id(ids, catalog, site->stack), site->stack,
				    site->bytes);
	}
	ranked.main = largest_line(&sums, 0);
	line_sums_free(&sums);
	if (!ranked.bytes)
		return;
	ranked.blocks = (unsigned __int128)ranked.holder->blocks * ranked.bytes /
			ranked.holder->bytes;
	find_path(&ranked, catalog, ids);
	vec_push(list, ranked);
}

/* Equal ones stay in the order of the trace. */
static int compare_holders(const void *left, const void *right)
{
	const struct ranked_holder *a = left, *b = right;

	if (a->bytes != b->bytes)
		return compare(b->bytes, a->bytes);
	return compare(a->process->index, b->process->index) ?:
		       compare((uintptr_t)a->holder, (uintptr_t)b->holder);
}

holder_list rank_holders(const struct summary *summary, struct line_ids *ids)
{
	holder_list list = {};

	vec_for_each(process, &summary->model->processes) {
		if ((*process)->state == PROCESS_REPLACED)
			continue;
		vec_for_each(holder, &(*process)->reach.holders)
			add_holder(&list, summary, ids, (struct ranked_holder){ *process, holder });
	}
	vec_sort(&list, compare_holders);
	return list;
}

void free_holders(holder_list *holders)
{
	vec_for_each(ranked, holders)
		vec_free(&ranked->path);
	vec_free(holders);
}
