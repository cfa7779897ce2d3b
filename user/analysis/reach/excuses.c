// SPDX-License-Identifier: GPL-2.0-or-later
/* The lost blocks that suppressions cover. */
#include "analysis/reach.h"

static bool is_excused(const struct summary *summary, const struct lost_group *group,
		       bool excuses_many)
{
	vec_for_each(stack, &group->reachers)
		if (is_stack_suppressed(summary, *stack))
			return true;
	return is_stack_suppressed(summary, group->stack) || (group->has_many && excuses_many);
}

lost_group_list list_lost_groups(const struct summary *summary, const struct process *process,
				 bool excused)
{
	lost_group_list groups = {};
	bool excuses_many = false;

	if (process->state == PROCESS_REPLACED)
		return groups;
	vec_for_each(group, &process->reach.groups)
		excuses_many |= group->reaches_many && is_stack_suppressed(summary, group->stack);
	vec_for_each(group, &process->reach.groups)
		if (is_excused(summary, group, excuses_many) == excused)
			vec_push(&groups, group);
	return groups;
}

static u64 take_from(struct map *left, u32 stack, u64 wanted)
{
	u64 has = map_get(left, stack), taken = min(has, wanted);

	if (has > taken)
		map_set(left, stack, has - taken);
	else if (has)
		map_remove(left, stack);
	return taken;
}

static void add_to(struct map *sums, u32 stack, u64 amount)
{
	if (amount && map_get(sums, stack) + amount > 0)
		map_set(sums, stack, map_get(sums, stack) + amount);
}

/* A group is of a stack, whose sites differ only by their threads. */
static void excuse_process(const struct summary *summary, const struct process *process,
			   struct excuse *excuses)
{
	lost_group_list groups = list_lost_groups(summary, process, true);
	struct map bytes = {}, blocks = {};

	vec_for_each(group, &groups) {
		add_to(&bytes, (*group)->stack, (*group)->bytes);
		add_to(&blocks, (*group)->stack, (*group)->blocks);
	}
	vec_for_each(index, &process->sites) {
		const struct site *site = &summary->model->sites.at[*index];

		excuses[*index].bytes = take_from(&bytes, site->key.stack, site->lost);
		excuses[*index].blocks = take_from(&blocks, site->key.stack, site->lost_objects);
	}
	vec_free(&groups);
	map_free(&bytes);
	map_free(&blocks);
}

struct excuse *excuse_sites(const struct summary *summary)
{
	const struct model *model = summary->model;
	struct excuse *excuses;

	if (!model->has_pointer_scan)
		return NULL;
	excuses = zalloc(model->sites.count * sizeof(*excuses));
	vec_for_each(process, &model->processes)
		excuse_process(summary, *process, excuses);
	return excuses;
}
