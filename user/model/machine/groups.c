// SPDX-License-Identifier: GPL-2.0-or-later
/* OOM kills and failed allocations, and the memory of groups of processes and of the machine. */
#include "base/labels.h"
#include "model/internal.h"

#define MAX_OOM_KILLS 1000
#define MAX_FAILURES 1000
#define MAX_CGROUPS 4096

static void drop_oldest_kill(struct model *model)
{
	struct oom_kill *kills = model->oom_kills.at;

	model->oom_kills.count--;
	memmove(&kills[0], &kills[1], model->oom_kills.count * sizeof(*kills));
}

/* The OOM killer gives only the total, so what has changed since the last reading counts as anonymous. */
static void set_final_rss(struct process *victim, u64 rss)
{
	victim->rss.anonymous = less(rss, victim->rss.file + victim->rss.shared);
	victim->peak_rss = max(victim->peak_rss, rss);
}

struct oom_kill oom_kill_of(const struct mt_event *event)
{
	const __typeof__(event->arg.oom) *oom = &event->arg.oom;
	struct oom_kill kill = { event->time, oom->rss, oom->limit, event->pid };

	kill.evidence = min(oom->evidence, MT_KILL_PROBABLE);
	kill.reader_bytes = min(oom->reader_bytes, MAX_ADDRESS);
	if (oom->held_use >= MT_NR_USES)
		return kill;
	kill.holder.pid = oom->holder;
	kill.holder.use = oom->held_use;
	kill.holder.bytes = min(oom->held_bytes, MAX_ADDRESS);
	kill.holder.count = oom->held_count;
	return kill;
}

void machine_apply_oom_kill(struct model *model, const struct mt_event *event)
{
	struct process *victim = model_process(model, event->pid);
	struct oom_kill *kill;

	if (model->oom_kills.count == MAX_OOM_KILLS)
		drop_oldest_kill(model);
	model->nr_oom_kills++;
	kill = vec_add(&model->oom_kills);
	*kill = oom_kill_of(event);
	kill->name = model_string(model, event->text[MT_TEXT_NAME]);
	kill->cgroup = model_string(model, event->text[MT_TEXT_OOM_CGROUP]);
	if (!victim)
		return;
	set_final_rss(victim, kill->rss);
	if (reveals_job(kill->cgroup, victim->cgroup))
		victim->cgroup = kill->cgroup;
}

static struct failure *find_failure(struct model *model, const struct mt_event *event)
{
	vec_for_each(failure, &model->failures)
		if (failure->pid == event->pid && failure->stack == event->arg.failed.stack)
			return failure;
	return NULL;
}

/* With too many, the last place goes to the newest, which may be the one that was fatal. */
static struct failure *add_failure(struct model *model, const struct mt_event *event)
{
	struct failure failure = {
		.time = less(event->time, event->arg.failed.age),
		.limit = event->arg.failed.limit,
		.mapped = event->arg.failed.mapped,
		.pid = event->pid,
		.stack = event->arg.failed.stack,
		.name = model_string(model, event->text[MT_TEXT_NAME]),
		.is_mapping = event->arg.failed.is_mapping,
	};

	if (model->failures.count == MAX_FAILURES)
		model->failures.count--;
	vec_push(&model->failures, failure);
	return &model->failures.at[model->failures.count - 1];
}

void machine_apply_failure(struct model *model, const struct mt_event *event)
{
	struct failure *failure = find_failure(model, event) ?: add_failure(model, event);

	failure->size = max(failure->size, event->arg.failed.size);
	failure->count += max(event->arg.failed.count, 1);
}

void machine_apply_together(struct model *model, const struct mt_event *event)
{
	books_apply(&model->last_together, event);
	if (model->last_together.charged > model->together.charged)
		model->together = model->last_together;
}

/* Never the machine. Only one entry has its empty path, so there is always another. */
static struct cgroup_memory *stalest_cgroup(struct model *model)
{
	struct cgroup_memory *stalest = model->cgroups.at;

	vec_for_each(cgroup, &model->cgroups)
		if (*cgroup->path && (!*stalest->path || cgroup->read_at < stalest->read_at))
			stalest = cgroup;
	return stalest;
}

/*
 * A batch node makes cgroups without end, so with too many, one that has probably ended gives up
 * its place. The others keep their indexes, by which a history knows them.
 */
static void add_cgroup(struct model *model, const struct cgroup_memory *reading)
{
	struct cgroup_memory *place;

	if (model->cgroups.count < MAX_CGROUPS) {
		place = vec_add(&model->cgroups);
	} else {
		place = stalest_cgroup(model);
		map_remove(&model->cgroup_positions, (uintptr_t)place->path);
	}
	*place = *reading;
	map_set(&model->cgroup_positions, (uintptr_t)place->path, place - model->cgroups.at + 1);
}

void machine_apply_cgroup(struct model *model, const struct mt_event *event)
{
	struct cgroup_memory reading = {
		.path = model_string(model, event->text[MT_TEXT_GROUP_CGROUP]),
		.first = event->arg.group,
		.last = event->arg.group,
		.read_at = event->time,
	};
	u64 position = map_get(&model->cgroup_positions, (uintptr_t)reading.path);

	if (!position) {
		add_cgroup(model, &reading);
		return;
	}
	reading.first = model->cgroups.at[position - 1].first;
	model->cgroups.at[position - 1] = reading;
}

const struct cgroup_memory *model_cgroup(const struct model *model, const char *path)
{
	u32 id = intern_find(&model->string_ids, path, strlen(path));
	u64 position = id ? map_get(&model->cgroup_positions, (uintptr_t)model->strings.at[id]) : 0;

	return position ? &model->cgroups.at[position - 1] : NULL;
}
