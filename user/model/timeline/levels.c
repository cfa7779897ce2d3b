// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The levels of a trace without events. They move only the sites, and only until the totals of
 * their process come. The heap's total is left alone, so that they set no peak.
 */
#include "model/internal.h"

/*
 * A rise takes one call at least, and so does a fall. Counting just those keeps the totals so far
 * below the true ones, as Perfetto's must be, since they can never fall.
 */
static void change_live(struct site *site, s64 amount)
{
	site->live += amount;
	if (amount > 0) {
		site->allocated += amount;
		site->allocations++;
		site->live_objects++;
	} else if (!site->live) {
		site->live_objects = 0;
	} else if (site->live_objects > 1) {
		site->live_objects--;
	}
}

static void change_mapped(struct site *site, s64 amount)
{
	site->mapped += amount;
	if (amount > 0)
		site->ever_mapped += amount;
}

void levels_apply(struct model *model, const struct mt_event *event)
{
	const struct site_change *changes = event->text[MT_TEXT_SITES].data;
	size_t i, count = event->text[MT_TEXT_SITES].size / sizeof(*changes);
	struct process *process = process_of(model, event);

	process->has_levels = true;
	for (i = 0; i < count; i++) {
		struct site_key key = { .process = process->index,
					.tid = process->pid,
					.stack = changes[i].stack,
					.pool = changes[i].pool };
		struct site *site = site_for(model, key);

		if (event->arg.levels.kind == MT_LEVEL_LIVE)
			change_live(site, changes[i].amount);
		else if (event->arg.levels.kind == MT_LEVEL_MAPPED)
			change_mapped(site, changes[i].amount);
		else if (event->arg.levels.kind == MT_LEVEL_FAULTS)
			site->faults += changes[i].amount;
	}
}

void levels_forget(struct model *model, struct process *process)
{
	if (!process->has_levels)
		return;
	vec_for_each(index, &process->sites) {
		struct site *site = &model->sites.at[*index];

		*site = empty_site(model, site->key);
	}
	process->has_levels = false;
}
