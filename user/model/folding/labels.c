// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Folding keeps users, jobs and steps apart, but cannot do so for all that there have ever been.
 * An old one loses its label in all its processes at once, so that a selection has the whole of a
 * job or nothing of it.
 */
#include "base/labels.h"
#include "model/fold.h"
#include "model/internal.h"

/* The labels of one kind that stay. */
struct staying {
	struct intern labels;
	size_t room; /* for more whose processes are all to be folded */
};

static u64 end_of(const struct process *process)
{
	return process->state == PROCESS_RUNNING ? UINT64_MAX : process->ended;
}

static int compare_ends(const void *left, const void *right, void *context)
{
	const struct model *model = context;
	const struct process *a = model->processes.at[*(const u32 *)left];
	const struct process *b = model->processes.at[*(const u32 *)right];

	return compare(end_of(b), end_of(a)) ?: compare(b->index, a->index);
}

u32 *order_by_end(const struct model *model)
{
	u32 *order = zalloc(model->processes.count * sizeof(*order));
	size_t i;

	for (i = 0; i < model->processes.count; i++)
		order[i] = i;
	qsort_r(order, model->processes.count, sizeof(*order), compare_ends, (void *)model);
	return order;
}

static bool stays(struct staying *staying, struct mt_text label, bool is_in_use)
{
	if (!label.size || intern_find(&staying->labels, label.data, label.size))
		return true;
	if (!is_in_use) {
		if (!staying->room)
			return false;
		staying->room--;
	}
	intern(&staying->labels, label.data, label.size, NULL);
	return true;
}

struct staying_labels {
	struct staying users, jobs, steps;
};

static void cut_cgroup_after(struct model *model, struct process *process, struct mt_text label)
{
	const char *end = (const char *)label.data + label.size;
	struct mt_text path = { process->cgroup, end - process->cgroup };

	process->cgroup = model_string(model, path);
}

static void judge_labels(struct model *model, struct staying_labels *staying,
			 struct process *process, bool is_in_use)
{
	struct labels labels = cgroup_labels(process->cgroup);
	autofree char *step = labels.step.size ? job_and_step(labels) : NULL;

	if (!stays(&staying->users, text_of(process->user), is_in_use)) {
		process->uid = NO_UID;
		process->user = model_string(model, text_of(OTHER_USERS_NAME));
	}
	if (!stays(&staying->jobs, labels.job, is_in_use))
		process->cgroup = model_string(model, text_of(OTHER_JOBS_NAME));
	else if (!stays(&staying->steps, text_of(step), is_in_use))
		cut_cgroup_after(model, process, labels.job);
}

void forget_old_labels(struct model *model, const bool *kept, const u32 *order, size_t count)
{
	struct staying_labels staying = { .users.room = count,
					  .jobs.room = count,
					  .steps.room = count };
	size_t i;

	vec_for_each(process, &model->processes)
		if (kept[(*process)->index] || (*process)->state == PROCESS_RUNNING)
			judge_labels(model, &staying, *process, true);
	for (i = 0; i < model->processes.count; i++)
		if (!kept[order[i]])
			judge_labels(model, &staying, model->processes.at[order[i]], false);
	intern_free(&staying.users.labels);
	intern_free(&staying.jobs.labels);
	intern_free(&staying.steps.labels);
}

/* The mark of other jobs must not be lost among processes that were in no job. */
char *label_key(const struct process *process)
{
	autofree char *job = job_and_step(cgroup_labels(process->cgroup));
	bool is_of_other_jobs = !strcmp(process->cgroup, OTHER_JOBS_NAME);

	return format("%s\n%s\n", process->user, is_of_other_jobs ? OTHER_JOBS_NAME : job);
}
