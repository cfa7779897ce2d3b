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

void reach_forget_stacks(struct reach *reach)
{
	struct reach bare = *reach;

	reach_free(reach);
	bare.groups = reach->groups;
	bare.holders = reach->holders;
	*reach = bare;
}
