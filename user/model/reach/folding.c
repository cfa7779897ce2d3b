// SPDX-License-Identifier: GPL-2.0-or-later
/* The scans of processes that are folded together. The holders are those of the first that has any. */
#include "model/internal.h"

static int compare_groups(const void *left, const void *right)
{
	const struct lost_group *a = left, *b = right;
	int order = compare(a->stack, b->stack) ?: compare(a->origin, b->origin);

	if (!order)
		order = compare(a->has_many, b->has_many) ?:
				compare(a->reachers.count, b->reachers.count);
	if (order || !a->reachers.count)
		return order;
	return memcmp(a->reachers.at, b->reachers.at, a->reachers.count * sizeof(u32));
}

static void merge_like_groups(struct reach *reach)
{
	struct lost_group *last = NULL;
	size_t kept = 0;

	vec_sort(&reach->groups, compare_groups);
	vec_for_each(group, &reach->groups) {
		if (!last || compare_groups(last, group)) {
			last = &reach->groups.at[kept++];
			*last = *group;
			continue;
		}
		last->bytes += group->bytes;
		last->blocks += group->blocks;
		last->reaches_many |= group->reaches_many;
		vec_free(&group->reachers);
	}
	reach->groups.count = kept;
}

void reach_fold(struct process *sum, struct process *process)
{
	sum->reach.is_last = !lacks_scan(sum) && !lacks_scan(process);
	sum->reach.is_partial |= process->reach.is_partial;
	sum->reach.unread = max(sum->reach.unread, process->reach.unread);
	sum->reach.time = max(sum->reach.time, process->reach.time);
	vec_for_each(group, &process->reach.groups)
		vec_push(&sum->reach.groups, *group);
	if (process->reach.groups.count)
		merge_like_groups(&sum->reach);
	process->reach.groups.count = 0;
	if (sum->reach.holders.count)
		return;
	sum->reach.holders = process->reach.holders;
	process->reach.holders = (__typeof__(sum->reach.holders)){};
}

static u32 renumbered(const struct map *stacks, u32 others, u32 stack)
{
	return stack ? map_get(stacks, stack) ?: others : 0;
}

static void renumber_groups(struct reach *reach, const struct map *stacks, u32 others)
{
	vec_for_each(group, &reach->groups) {
		size_t kept = 0;

		group->stack = renumbered(stacks, others, group->stack);
		group->origin = renumbered(stacks, others, group->origin);
		vec_for_each(reacher, &group->reachers)
			if (map_get(stacks, *reacher))
				group->reachers.at[kept++] = map_get(stacks, *reacher);
		group->reachers.count = kept;
	}
	merge_like_groups(reach);
}

/* The sites that were folded would all say the same. */
static void renumber_sites(struct holder *holder, const struct map *stacks)
{
	size_t kept = 0;

	vec_for_each(site, &holder->sites)
		if (map_get(stacks, site->stack))
			holder->sites.at[kept++] = (struct held_site){ map_get(stacks, site->stack),
								       map_get(stacks, site->from),
								       site->bytes };
	holder->sites.count = kept;
}

void reach_renumber(struct reach *reach, const struct map *stacks, u32 others)
{
	renumber_groups(reach, stacks, others);
	vec_for_each(holder, &reach->holders)
		renumber_sites(holder, stacks);
}
