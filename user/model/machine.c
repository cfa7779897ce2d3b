// SPDX-License-Identifier: GPL-2.0-or-later
/* OOM kills, and the memory of cgroups and of the machine. */
#include "model/internal.h"

#define MAX_KILLS 1000
#define MAX_GROUPS 4096

static void add_kill(struct model *model, const struct mt_event *event)
{
	struct process *victim = model_process(model, event->pid);
	u64 rss = event->arg.oom.rss;

	if (model->kills.count == MAX_KILLS)
		memmove(model->kills.at, model->kills.at + 1,
			--model->kills.count * sizeof(struct kill));
	vec_push(&model->kills, (struct kill){ event->time, rss, event->arg.oom.limit, event->pid,
					       model_label(model, event->text[0]),
					       model_label(model, event->text[1]) });
	if (!victim)
		return;
	/* The kernel's reading is the last that there will be. */
	victim->rss.anonymous = rss - min(rss, victim->rss.file + victim->rss.shared);
	victim->peak_rss = max(victim->peak_rss, rss);
}

static void set_group(struct model *model, const struct mt_event *event)
{
	const char *path = model_label(model, event->text[0]);

	vec_for_each(group, &model->groups) {
		if (group->path == path) {
			group->last = event->arg.group;
			return;
		}
	}
	if (model->groups.count < MAX_GROUPS)
		vec_push(&model->groups,
			 (struct group){ path, event->arg.group, event->arg.group });
}

void machine_apply(struct model *model, const struct mt_event *event)
{
	if (event->type == MT_OOM)
		add_kill(model, event);
	else
		set_group(model, event);
}
