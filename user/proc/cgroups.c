// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/cgroups.h"
#include "base/text.h"
#include "proc/procfs.h"

#include <fts.h>
#include <mntent.h>
#include <unistd.h>

/* What stands before the path on the unified hierarchy's line of /proc/PID/cgroup. */
#define UNIFIED_PREFIX "0::"
#define ESCAPED_DASH "\\x2d"

static const char *find_mount_point(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const char *found = "";
	struct mntent *entry;

	if (!mounts)
		return found;
	while (!*found && (entry = getmntent(mounts)))
		if (!strcmp(entry->mnt_type, "cgroup2"))
			found = must(strdup(entry->mnt_dir));
	endmntent(mounts);
	return found;
}

/* Empty if the hierarchy is not mounted. */
static const char *mount_point(void)
{
	static const char *found;

	if (!found)
		found = find_mount_point();
	return found;
}

/* Calls @visit with the path of @top and of each cgroup below it. */
static void walk(const char *top, void (*visit)(void *context, const char *path), void *context)
{
	autofree char *directory = format("%s%s", mount_point(), strcmp(top, "/") ? top : "");
	char *roots[] = { directory, NULL };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	FTSENT *entry;

	if (!tree)
		return;
	while ((entry = fts_read(tree)))
		if (entry->fts_info == FTS_D)
			visit(context, entry->fts_path + strlen(mount_point()));
	fts_close(tree);
}

/* Text to free, or NULL. */
static char *read_file(const char *path, const char *file)
{
	autofree char *full = format("%s%s/%s", mount_point(), path, file);

	return *mount_point() ? read_text(full) : NULL;
}

/* "max" reads as 0. */
static u64 read_number(const char *path, const char *file)
{
	autofree char *text = read_file(path, file);

	return text ? strtoull(text, NULL, 10) : 0;
}

struct mt_group cgroup_usage(const char *path)
{
	autofree char *statistics = read_file(path, "memory.stat");

	if (!statistics)
		return (struct mt_group){};
	return (struct mt_group){
		.used = read_number(path, "memory.current"),
		.limit = read_number(path, "memory.max"),
		.anonymous = text_field(statistics, "anon"),
		.file = text_field(statistics, "file"),
		.shared = text_field(statistics, "shmem"),
		.slab = text_field(statistics, "slab"),
		.swap = read_number(path, "memory.swap.current"),
	};
}

static void add_members(void *context, const char *path)
{
	autofree char *text = read_file(path, "cgroup.procs");
	char *line, *rest = text;
	pid_list *pids = context;
	u64 pid;

	/* A member in another pid namespace is listed as 0. */
	while ((line = strsep(&rest, "\n")))
		if (parse_count(line, &pid) && pid)
			vec_push(pids, pid);
}

pid_list cgroup_members(const char *path)
{
	pid_list pids = {};

	walk(path, add_members, &pids);
	return pids;
}

char *cgroup_of_process(u32 pid)
{
	autofree char *text = read_proc(pid, "cgroup");
	const char *path;

	if (!text)
		return NULL;
	path = strstr(text, UNIFIED_PREFIX "/");
	if (!path)
		return must(strdup(""));
	path += strlen(UNIFIED_PREFIX);
	return printable((struct mt_text){ path, strcspn(path, "\n") });
}

/* With one slash before each name. Not realpath(), because the cgroup need not exist. */
static char *normalize(const char *given)
{
	autofree char *copy = must(strdup(given));
	char *path = zalloc(strlen(given) + sizeof("/"));
	char *name, *rest = copy, *end = path;

	if (starts_with(given, mount_point()))
		rest += strlen(mount_point());
	*path = '/';
	while ((name = strsep(&rest, "/")))
		if (*name && strcmp(name, ".") != 0)
			end += sprintf(end, "/%s", name);
	return path;
}

char *cgroup_of_path(const char *given)
{
	autofree char *path = normalize(given);
	autofree char *members = NULL;
	const char *problem = NULL;

	if (!*mount_point())
		problem = "no cgroup2 file system is mounted; attach with -p instead";
	else if (strstr(path, "/.."))
		problem = "give its path without \"..\"";
	if (problem) {
		say("cannot follow the cgroup %s: %s", given, problem);
		return NULL;
	}
	members = read_file(path, "cgroup.procs");
	if (!members)
		say("note: the cgroup %s does not exist yet; waiting for it", path);
	return must(strdup(path));
}

struct unit_search {
	const char *name;
	char *found;
};

/* Of several, the shortest is the system's own, and not a user's or a container's. */
static void match_unit(void *context, const char *path)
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

char *cgroup_of_unit(const char *name)
{
	const char *suffix = strrchr(name, '.') ?: "";
	bool has_kind = !strcmp(suffix, ".service") || !strcmp(suffix, ".scope") ||
			!strcmp(suffix, ".slice");
	autofree char *unit = format("%s%s", name, has_kind ? "" : ".service");
	struct unit_search search = { .name = unit };
	autofree char *path = NULL;

	if (*mount_point())
		walk("/", match_unit, &search);
	path = search.found ?: default_place(unit);
	return cgroup_of_path(path);
}
