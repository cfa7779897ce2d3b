// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/oom_watch.h"
#include "proc/hierarchies.h"

#include <signal.h>
#include <unistd.h>

#define MACHINE ""
/* A kill that no process has answered to is forgotten after one or two of these. */
#define SETTLING_INTERVAL (2 * SECOND)

static struct watched_cgroup *find_watched(const struct oom_watch *watch, const char *path)
{
	vec_for_each(cgroup, &watch->cgroups)
		if (!strcmp(cgroup->path, path))
			return cgroup;
	return NULL;
}

static void watch_one(struct oom_watch *watch, const char *path)
{
	struct oom_counts counts;

	if (!find_watched(watch, path) && read_oom_counts(path, &counts))
		vec_push(&watch->cgroups,
			 (struct watched_cgroup){ must(strdup(path)), counts, counts });
}

void oom_watch_add(struct oom_watch *watch, const char *cgroup)
{
	autofree char *path = NULL;
	char *slash;

	if (!watch->cgroups.count || !cgroup)
		return;
	path = must(strdup(cgroup));
	for (slash = strrchr(path, '/'); slash; slash = strrchr(path, '/')) {
		watch_one(watch, path);
		*slash = '\0';
	}
}

void oom_watch_start(struct oom_watch *watch, bool has_command)
{
	watch_one(watch, MACHINE);
	if (!watch->cgroups.count)
		return;
	watch->kills_at_start = watch->cgroups.at[0].latest.kills;
	/* In a container, the root has the limit. */
	watch_one(watch, "/");
	watch->first_cgroup = has_command ? cgroup_of_thread(getpid()) : NULL;
	oom_watch_add(watch, watch->first_cgroup);
}

void oom_watch_free(struct oom_watch *watch)
{
	vec_for_each(cgroup, &watch->cgroups)
		free(cgroup->path);
	vec_free(&watch->cgroups);
	free(watch->first_cgroup);
}

/* One that has gone keeps its last limit. One that has been made again counts from zero. */
static void read_again(struct watched_cgroup *cgroup)
{
	struct oom_counts now;

	cgroup->is_gone = !read_oom_counts(cgroup->path, &now);
	if (cgroup->is_gone)
		return;
	if (now.kills < cgroup->latest.kills || now.hits < cgroup->latest.hits)
		cgroup->settled = (struct oom_counts){};
	cgroup->latest = now;
}

void oom_watch_tick(struct oom_watch *watch)
{
	size_t kept = 0;

	if (!watch->cgroups.count || monotonic_time() < watch->settling_due)
		return;
	watch->settling_due = monotonic_time() + SETTLING_INTERVAL;
	vec_for_each(cgroup, &watch->cgroups) {
		bool was_gone = cgroup->is_gone;

		cgroup->settled = cgroup->latest;
		read_again(cgroup);
		if (was_gone && cgroup->is_gone && *cgroup->path) {
			free(cgroup->path);
			continue;
		}
		watch->cgroups.at[kept] = *cgroup;
		kept++;
	}
	watch->cgroups.count = kept;
}

typedef VEC(struct watched_cgroup *) cgroup_chain;

static int compare_depths(const void *left, const void *right)
{
	const struct watched_cgroup *a = *(struct watched_cgroup *const *)left;
	const struct watched_cgroup *b = *(struct watched_cgroup *const *)right;

	return compare(strlen(b->path), strlen(a->path));
}

/* Those that hold @path, which may be NULL, from the innermost to the machine. */
static cgroup_chain read_chain(struct oom_watch *watch, const char *path)
{
	cgroup_chain chain = {};

	vec_for_each(cgroup, &watch->cgroups) {
		if (*cgroup->path && (!path || !path_below(path, cgroup->path)))
			continue;
		read_again(cgroup);
		vec_push(&chain, cgroup);
	}
	vec_sort(&chain, compare_depths);
	return chain;
}

static bool has_new_kill(const struct watched_cgroup *cgroup)
{
	return cgroup->latest.kills > cgroup->settled.kills;
}

/* v2 counts a limit's hits in the cgroups above it too, so it is the innermost. NULL for none. */
static const struct watched_cgroup *find_limit(const cgroup_chain *chain)
{
	vec_for_each(entry, chain) {
		const struct watched_cgroup *cgroup = *entry;

		if (cgroup->latest.limit &&
		    (cgroup->is_gone || cgroup->latest.hits > cgroup->settled.hits))
			return cgroup;
	}
	return NULL;
}

static void describe_kill(const cgroup_chain *chain, const struct process *victim,
			  struct mt_event *kill)
{
	const struct watched_cgroup *limited = find_limit(chain);

	*kill = (struct mt_event){ .type = MT_OOM, .pid = victim->pid, .tid = victim->pid };
	kill->arg.oom.rss = rss_total(&victim->rss);
	kill->text[MT_TEXT_NAME] = clipped(victim->name);
	if (!limited)
		return;
	kill->arg.oom.limit = limited->latest.limit;
	kill->text[MT_TEXT_OOM_CGROUP] = clipped(limited->path);
}

/* Returns the one that has counted a new kill, which is then new to no other process; or NULL. */
static const struct watched_cgroup *take_kill(const cgroup_chain *chain)
{
	const struct watched_cgroup *witness;

	if (!chain->count)
		return NULL;
	witness = chain->at[0];
	/* systemd removes a cgroup as soon as it is empty, which leaves the machine's count. */
	if (witness->is_gone)
		witness = chain->at[chain->count - 1];
	if (!has_new_kill(witness))
		return NULL;
	vec_for_each(cgroup, chain)
		if (has_new_kill(*cgroup))
			(*cgroup)->settled.kills++;
	return witness;
}

bool oom_watch_judge(struct oom_watch *watch, const struct process *process, struct mt_event *exit,
		     struct mt_event *kill)
{
	bool is_sigkill = exit->arg.exit.status == SIGKILL;
	const struct watched_cgroup *witness;
	cgroup_chain chain;

	if (!watch->cgroups.count || (!is_sigkill && exit->arg.exit.status != MT_STATUS_UNKNOWN))
		return false;
	chain = read_chain(watch, *process->cgroup ? process->cgroup : watch->first_cgroup);
	witness = take_kill(&chain);
	if (witness) {
		bool is_sure = is_sigkill && *witness->path;

		describe_kill(&chain, process, kill);
		kill->time = exit->time;
		kill->arg.oom.evidence = is_sure ? MT_KILL_COUNTED : MT_KILL_PROBABLE;
		exit->arg.exit.oom_killed = is_sure;
	} else {
		/* By the machine's count, since the process may have moved to another cgroup. */
		exit->arg.exit.oom_ruled_out = watch->cgroups.at[0].latest.kills ==
					       watch->kills_at_start;
	}
	vec_free(&chain);
	return witness;
}
