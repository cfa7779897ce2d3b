// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/cgroups.h"
#include "base/text.h"
#include "proc/procfs.h"

#include <fts.h>
#include <mntent.h>
#include <unistd.h>

static const char *mount_point(void)
{
	static char *found;
	struct mntent *entry;
	FILE *mounts = found ? NULL : setmntent("/proc/self/mounts", "re");

	while (mounts && !found && (entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_type, "cgroup2"))
			found = must(strdup(entry->mnt_dir));
	if (mounts)
		endmntent(mounts);
	return found = found ?: "";
}

/* Calls @visit with the path of @top and of each cgroup below it. */
static void walk(const char *top, void (*visit)(void *context, const char *path), void *context)
{
	autofree char *directory = format("%s%s", mount_point(), strcmp(top, "/") ? top : "");
	FTS *tree = fts_open((char *[]){ directory, NULL }, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT,
			     NULL);
	FTSENT *entry;

	while (tree && (entry = fts_read(tree)))
		if (entry->fts_info == FTS_D)
			visit(context, entry->fts_path + strlen(mount_point()));
	if (tree)
		fts_close(tree);
}

char *cgroup_read(const char *path, const char *file)
{
	autofree char *full = format("%s%s/%s", mount_point(), path, file);

	return *mount_point() ? read_text(full) : NULL;
}

static void add_members(void *pids, const char *path)
{
	autofree char *text = cgroup_read(path, "cgroup.procs");
	char *line, *rest = text;
	u64 pid;

	while ((line = strsep(&rest, "\n")))
		if (parse_count(line, &pid) && pid)
			vec_push((pid_list *)pids, pid);
}

pid_list cgroup_members(const char *path)
{
	pid_list pids = {};

	walk(path, add_members, &pids);
	return pids;
}

char *cgroup_of_path(const char *given)
{
	autofree char *copy = must(
		strdup(given + (starts_with(given, mount_point()) ? strlen(mount_point()) : 0)));
	autofree char *members = NULL;
	char *name, *rest = copy, *path = zalloc(strlen(given) + 2), *end = path;

	while ((name = strsep(&rest, "/")))
		if (*name && strcmp(name, ".") != 0)
			end += sprintf(end, "/%s", name);
	*path = '/';
	if (!*mount_point() || strstr(path, "/..")) {
		say("cannot follow the cgroup %s: %s", given,
		    *mount_point() ? "give its path without \"..\"" :
				     "no cgroup2 file system is mounted; attach with -p instead");
		free(path);
		return NULL;
	}
	members = cgroup_read(path, "cgroup.procs");
	if (!members)
		say("note: the cgroup %s does not exist yet; waiting for it", path);
	return path;
}

struct search {
	const char *name;
	char *found;
};

/* Of several, the shortest is the system's own, and not a user's or a container's. */
static void match_unit(void *context, const char *path)
{
	struct search *search = context;

	if (strcmp(base_name(path), search->name) != 0 ||
	    (search->found && strlen(search->found) <= strlen(path)))
		return;
	free(search->found);
	search->found = must(strdup(path));
}

/* Where systemd puts a service that names no slice. A template gets a slice of its own. */
static char *default_place(const char *unit)
{
	autofree char *slice = zalloc(4 * strlen(unit) + 1);
	const char *at;
	char *out = slice;

	if (!strchr(unit, '@'))
		return format("/system.slice/%s", unit);
	for (at = unit; *at != '@'; at++)
		out += sprintf(out, *at == '-' ? "\\x%02x" : "%c", *at);
	return format("/system.slice/system-%s.slice/%s", slice, unit);
}

char *cgroup_of_unit(const char *name)
{
	const char *suffix = strrchr(name, '.') ?: "";
	bool has_kind = !strcmp(suffix, ".service") || !strcmp(suffix, ".scope") ||
			!strcmp(suffix, ".slice");
	autofree char *unit = format("%s%s", name, has_kind ? "" : ".service"), *path = NULL;
	struct search search = { unit };

	if (*mount_point())
		walk("/", match_unit, &search);
	path = search.found ?: default_place(unit);
	return cgroup_of_path(path);
}
