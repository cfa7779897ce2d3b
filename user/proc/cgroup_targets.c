// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/cgroup_targets.h"
#include "base/text.h"

#include <sys/stat.h>

#define USUAL_MOUNTS "/sys/fs/cgroup"
#define ESCAPED_DASH "\\x2d"

/* With one slash before each name. Not realpath(), because the cgroup need not exist. */
static char *normalize(const char *given)
{
	autofree char *copy = must(strdup(given));
	char *path = zalloc(strlen(given) + sizeof("/"));
	char *name, *rest = copy, *end = path;

	*path = '/';
	while ((name = strsep(&rest, "/")))
		if (*name && strcmp(name, ".") != 0)
			end += sprintf(end, "/%s", name);
	return path;
}

static void set_place(struct cgroup_target *target, const struct hierarchy *hierarchy,
		      const char *path)
{
	target->path = normalize(path);
	vec_push(&target->hierarchies, *hierarchy);
}

/* By device and inode, since "cpu" is a link to "cpu,cpuacct". */
static const struct hierarchy *hierarchy_mounted_at(const char *directory)
{
	struct stat status;

	if (stat(directory, &status))
		return NULL;
	vec_for_each(hierarchy, mounted_hierarchies())
		if (hierarchy->device == status.st_dev && hierarchy->inode == status.st_ino)
			return hierarchy;
	return NULL;
}

/* As in "/sys/fs/cgroup/memory/slurm". Returns false if @given is below no mount point. */
static bool place_by_directory(struct cgroup_target *target, const char *given)
{
	const char *rest = given;

	while (*rest == '/') {
		const struct hierarchy *hierarchy;
		autofree char *directory = NULL;
		autofree char *path = NULL;

		rest = strchrnul(rest + 1, '/');
		directory = must(strndup(given, rest - given));
		hierarchy = hierarchy_mounted_at(directory);
		if (!hierarchy)
			continue;
		path = format("%s%s", hierarchy->root, rest);
		set_place(target, hierarchy, path);
		return true;
	}
	return false;
}

/* As in "4:memory:/slurm", or without the number. Returns false if @given names no hierarchy. */
static bool place_by_line(struct cgroup_target *target, const char *given)
{
	vec_for_each(hierarchy, mounted_hierarchies()) {
		autofree char *prefix = format("%u:%s:", hierarchy->id, hierarchy->controllers);
		const char *unnumbered = strchr(prefix, ':') + 1;

		if (starts_with(given, prefix))
			set_place(target, hierarchy, given + strlen(prefix));
		else if (starts_with(given, unnumbered))
			set_place(target, hierarchy, given + strlen(unnumbered));
		else
			continue;
		return true;
	}
	return false;
}

/* These say what a process belongs to. Others, such as cpu, may use the same names differently. */
static bool is_primary(const struct hierarchy *hierarchy)
{
	return is_unified(hierarchy) || list_has(hierarchy->controllers, MEMORY_CONTROLLER) ||
	       list_has(hierarchy->controllers, SYSTEMD_HIERARCHY);
}

static bool exists(const struct cgroup_target *target)
{
	vec_for_each(hierarchy, &target->hierarchies)
		if (hierarchy_has(hierarchy, target->path))
			return true;
	return false;
}

/* As in "/slurm". One that the primary hierarchies lack may be, or come to be, in any. */
static void place_by_name(struct cgroup_target *target, const char *given)
{
	target->path = normalize(given);
	vec_for_each(hierarchy, mounted_hierarchies())
		if (is_primary(hierarchy))
			vec_push(&target->hierarchies, *hierarchy);
	if (exists(target))
		return;
	vec_for_each(hierarchy, mounted_hierarchies())
		if (!is_primary(hierarchy))
			vec_push(&target->hierarchies, *hierarchy);
}

/* Returns what is wrong with @given, or NULL. */
static const char *place(struct cgroup_target *target, const char *given)
{
	if (!mounted_hierarchies()->count)
		return "no cgroup file system is mounted; attach with -p instead";
	if (starts_with(given, "..") || strstr(given, "/.."))
		return "give its path without \"..\"";
	if (place_by_directory(target, given) || place_by_line(target, given))
		return NULL;
	if (path_below(given, USUAL_MOUNTS))
		return "it is in no mounted hierarchy; give its path as /proc/PID/cgroup does";
	place_by_name(target, given);
	return NULL;
}

const struct cgroup_target *cgroup_of_path(const char *given)
{
	struct cgroup_target *target = zalloc(sizeof(*target));
	const char *problem = place(target, given);

	if (problem) {
		say("cannot follow the cgroup %s: %s", given, problem);
		free(target);
		return NULL;
	}
	if (!exists(target))
		say("note: the cgroup %s does not exist yet; waiting for it", target->path);
	return target;
}

struct unit_search {
	const char *name;
	char *found;
};

/* Of several, the shortest is the system's own, and not a user's or a container's. */
static void match_unit(void *context, const struct hierarchy *hierarchy __attribute__((unused)),
		       const char *path)
{
	struct unit_search *search = context;

	if (strcmp(base_name(path), search->name) != 0)
		return;
	if (search->found && strlen(search->found) <= strlen(path))
		return;
	free(search->found);
	search->found = must(strdup(path));
}

/* Where systemd puts a service that names no slice. A template gets a slice of its own. */
static char *default_place(const char *unit)
{
	autofree char *slice = zalloc(strlen(ESCAPED_DASH) * strlen(unit) + 1);
	char *out = slice;
	const char *at;

	if (!strchr(unit, '@'))
		return format("/system.slice/%s", unit);
	for (at = unit; *at != '@'; at++) {
		if (*at == '-')
			out = stpcpy(out, ESCAPED_DASH);
		else
			*out++ = *at;
	}
	return format("/system.slice/system-%s.slice/%s", slice, unit);
}

const struct cgroup_target *cgroup_of_unit(const char *name)
{
	const char *suffix = strrchr(name, '.') ?: "";
	bool has_kind = !strcmp(suffix, ".service") || !strcmp(suffix, ".scope") ||
			!strcmp(suffix, ".slice");
	autofree char *unit = format("%s%s", name, has_kind ? "" : ".service");
	struct unit_search search = { .name = unit };
	autofree char *path = NULL;

	vec_for_each(hierarchy, mounted_hierarchies())
		if (is_primary(hierarchy))
			hierarchy_walk(hierarchy, hierarchy->root, match_unit, &search);
	path = search.found ?: default_place(unit);
	return cgroup_of_path(path);
}

static void add_members(void *context, const struct hierarchy *hierarchy, const char *path)
{
	autofree char *text = hierarchy_read(hierarchy, path, "cgroup.procs");
	char *line, *rest = text;
	pid_list *pids = context;
	u64 pid;

	/* A member in another pid namespace is listed as 0. */
	while ((line = strsep(&rest, "\n")))
		if (parse_count(line, &pid) && pid)
			vec_push(pids, pid);
}

pid_list cgroup_members(const struct cgroup_target *target)
{
	pid_list pids = {};

	vec_for_each(hierarchy, &target->hierarchies)
		hierarchy_walk(hierarchy, target->path, add_members, &pids);
	return pids;
}
