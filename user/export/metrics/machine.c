// SPDX-License-Identifier: GPL-2.0-or-later
/* The books and their owners, the cgroups that have a limit, and OOM kills. */
#include "analysis/culprits.h"
#include "base/labels.h"
#include "export/metrics/internal.h"

#define GROUP_PLACES 32
#define OWNER_PLACES 32
#define CGROUP_PLACES 256
#define KILL_PLACES 8

/* Prometheus gives every series a label "job" of its own. */
#define JOB_LABEL "slurm_job"

static void put_books(struct exposition *exposition, const struct model *model,
		      const struct census *census)
{
	autofree char *whose = LABELS("cgroup", census->cgroup);
	enum mt_use use;

	put_help(exposition, "books_bytes", "What the memory is used for.");
	for (use = 0; use < MT_NR_USES; use++) {
		autofree char *labels = LABELS("cgroup", census->cgroup, "use", use_name(use));

		put_integer(exposition, "books_bytes", labels, census->uses[use]);
	}
	put_help(exposition, "books_limit_bytes", "What all uses but swap add up to.");
	if (census->limit)
		put_integer(exposition, "books_limit_bytes", whose, census->limit);
	put_help(exposition, "books_timestamp_seconds", "When the books were read.");
	put_seconds(exposition, "books_timestamp_seconds", whose,
		    wall_time_at(model, census->time));
}

static void add_named(struct ranking *ranking, const char *label, const struct owner *owner)
{
	autofree char *labels = LABELS(label, owner->name);

	ranking_add(ranking, labels, owner->bytes);
}

/* The names of files and segments come and go, and are not for everyone to read. */
static bool has_public_name(const struct owner *owner)
{
	return owner->kind == MT_OWNER_PROCESS || owner->kind == MT_OWNER_CACHE ||
	       owner->kind == MT_OWNER_CALLER;
}

static void add_holder(struct ranking *ranking, const struct owner *owner)
{
	autofree char *labels =
		LABELS("use", use_name(owner->use), "kind", owner_kind_name(owner->kind), "name",
		       has_public_name(owner) ? owner->name : "", "user", owner->user);

	ranking_add(ranking, labels, owner->bytes);
}

static void add_owner(struct machine_rankings *rankings, const struct owner *owner)
{
	if (owner->kind == MT_OWNER_USER)
		add_named(&rankings->users, "user", owner);
	else if (owner->kind == MT_OWNER_JOB)
		add_named(&rankings->jobs, JOB_LABEL, owner);
	else if (owner->kind == MT_OWNER_SERVICE)
		add_named(&rankings->services, "service", owner);
	else
		add_holder(&rankings->owners, owner);
}

static void put_owners(struct exposition *exposition, const struct census *census,
		       struct machine_rankings *rankings)
{
	vec_for_each(owner, &census->owners)
		add_owner(rankings, owner);
	put_ranking(exposition, "user_bytes", "The proportional share of a user's processes.",
		    &rankings->users, GROUP_PLACES);
	put_ranking(exposition, "job_bytes", "The proportional share of a Slurm job's processes.",
		    &rankings->jobs, GROUP_PLACES);
	put_ranking(exposition, "service_bytes", "The proportional share of a service's processes.",
		    &rankings->services, GROUP_PLACES);
	put_ranking(exposition, "owner_bytes", "Who or what has the memory of one use.",
		    &rankings->owners, OWNER_PLACES);
}

/* @first_name is a label to go before the cgroup's own. */
static char *labels_of_cgroup(const char *first_name, const char *first_value, const char *path)
{
	struct labels labels = cgroup_labels(path);
	autofree char *job = text_dup(labels.job), *service = text_dup(labels.service);

	return LABELS(first_name, first_value, "cgroup", path, JOB_LABEL, job, "service", service);
}

/*
 * Page cache and slab, mostly dentries and inodes, fill a cgroup to its limit and do no harm. The
 * total is read apart from the parts, so the difference alone could be too low.
 */
static u64 taken_in(const struct mt_group *group)
{
	u64 droppable = less(group->file, group->shared) + group->slab;

	return max(less(group->used, droppable), group->anonymous + group->shared);
}

static void add_cgroup(struct ranking *ranking, const struct cgroup_memory *cgroup)
{
	autofree char *labels = labels_of_cgroup("", "", cgroup->path);

	ranking_add(ranking, labels, taken_in(&cgroup->last))->limit = cgroup->last.limit;
}

/*
 * Add the cgroups from the root down to @leaf that lower the limit, since no other can reach its
 * own: Slurm repeats a job's limit on each step. @added is the set of those that were added.
 */
static void add_limits_above(struct ranking *ranking, const struct model *model, const char *leaf,
			     struct map *added)
{
	const char *end = leaf;
	u64 lowest = UINT64_MAX;

	while (*end) {
		const struct cgroup_memory *cgroup;
		autofree char *path = NULL;

		end = strchrnul(end + 1, '/');
		path = must(strndup(leaf, end - leaf));
		cgroup = model_cgroup(model, path);
		if (!cgroup || !cgroup->last.limit || cgroup->last.limit >= lowest)
			continue;
		lowest = cgroup->last.limit;
		if (!map_get(added, (uintptr_t)cgroup))
			add_cgroup(ranking, cgroup);
		map_set(added, (uintptr_t)cgroup, true);
	}
}

/* The model also has the last readings of cgroups that have ended. */
static void add_inhabited_cgroups(struct ranking *ranking, const struct model *model)
{
	struct map leaves = {}, added = {};

	map_for_each(entry, &model->running) {
		const struct process *process = entry->pointer;

		map_set_pointer(&leaves, (uintptr_t)process->cgroup, process->cgroup);
	}
	map_for_each(entry, &leaves)
		add_limits_above(ranking, model, entry->pointer, &added);
	map_free(&leaves);
	map_free(&added);
}

static void put_cgroups(struct exposition *exposition, const struct model *model,
			struct ranking *ranking)
{
	const struct candidates *chosen = &ranking->previous;

	add_inhabited_cgroups(ranking, model);
	put_ranking(exposition, "cgroup_taken_bytes",
		    "What a cgroup with a limit holds, without page cache and slab.", ranking,
		    CGROUP_PLACES);
	put_help(exposition, "cgroup_limit_bytes", "The limit of a cgroup.");
	vec_for_each(cgroup, &chosen->all)
		if (cgroup->is_shown)
			put_integer(exposition, "cgroup_limit_bytes",
				    candidate_labels(chosen, cgroup), cgroup->limit);
}

static void put_kills(struct exposition *exposition, const struct model *model)
{
	struct intern seen = {};
	size_t i;

	put_help(exposition, "oom_kills_total", "Processes that the OOM killer has killed.");
	put_integer(exposition, "oom_kills_total", "", model->nr_oom_kills);
	put_help(exposition, "oom_kill_timestamp_seconds",
		 "When a program was last killed, and which cgroup had run out.");
	for (i = model->oom_kills.count; i > 0 && seen.entries.count < KILL_PLACES; i--) {
		const struct oom_kill *kill = &model->oom_kills.at[i - 1];
		autofree char *labels = labels_of_cgroup("program", kill->name, kill->cgroup);
		bool is_new;

		intern(&seen, labels, strlen(labels), &is_new);
		if (is_new)
			put_seconds(exposition, "oom_kill_timestamp_seconds", labels,
				    wall_time_at(model, kill->time));
	}
	intern_free(&seen);
}

void put_machine(struct exposition *exposition, const struct model *model,
		 struct machine_rankings *rankings)
{
	const char *top = top_of_books(model);

	if (top) {
		const struct census *census = last_census(&model->censuses, top);

		put_books(exposition, model, census);
		put_owners(exposition, census, rankings);
	}
	put_cgroups(exposition, model, &rankings->cgroups);
	put_kills(exposition, model);
}

void machine_rankings_free(struct machine_rankings *rankings)
{
	ranking_free(&rankings->users);
	ranking_free(&rankings->jobs);
	ranking_free(&rankings->services);
	ranking_free(&rankings->owners);
	ranking_free(&rankings->cgroups);
}
