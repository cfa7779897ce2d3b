// SPDX-License-Identifier: GPL-2.0-or-later
/* The scans of processes that are folded together. The holders stay those of the first. */
#include "model/internal.h"

static bool is_like(const struct lost_group *a, const struct lost_group *b)
{
	return a->stack == b->stack && a->origin == b->origin && a->has_many == b->has_many &&
	       a->reachers.count == b->reachers.count &&
	       (!a->reachers.count ||
		!memcmp(a->reachers.at, b->reachers.at, a->reachers.count * sizeof(u32)));
}

static void add_group(struct reach *sum, struct lost_group *group)
{
	vec_for_each(known, &sum->groups) {
		if (!is_like(known, group))
			continue;
		known->bytes += group->bytes;
		known->blocks += group->blocks;
		known->reaches_many |= group->reaches_many;
		return;
	}
	vec_push(&sum->groups, *group);
	group->reachers = (__typeof__(group->reachers)){};
}

void reach_fold(struct process *sum, struct process *process)
{
	sum->reach.is_last = !lacks_scan(sum) && !lacks_scan(process);
	sum->reach.is_partial |= process->reach.is_partial;
	sum->reach.time = max(sum->reach.time, process->reach.time);
	vec_for_each(group, &process->reach.groups)
		add_group(&sum->reach, group);
}

static u32 renumbered(const struct map *stacks, u32 others, u32 stack)
{
	return stack ? map_get(stacks, stack) ?: others : 0;
}

static void renumber_groups(struct reach *reach, const struct map *stacks, u32 others)
{
	struct reach old = { .groups = reach->groups };

	reach->groups = (__typeof__(reach->groups)){};
	vec_for_each(group, &old.groups) {
		size_t kept = 0;

		group->stack = renumbered(stacks, others, group->stack);
		group->origin = renumbered(stacks, others, group->origin);
		vec_for_each(reacher, &group->reachers)
			if (map_get(stacks, *reacher))
				group->reachers.at[kept++] = map_get(stacks, *reacher);
		group->reachers.count = kept;
		add_group(reach, group);
	}
	reach_free(&old);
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
