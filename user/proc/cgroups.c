// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/cgroups.h"
#include "base/text.h"
#include "proc/hierarchies.h"
#include "proc/procfs.h"

/* What v1 shows for no limit. */
#define V1_UNLIMITED (INT64_MAX & ~(PAGE_BYTES - 1))
/* The kernel's flag, in the seventh field after the name in /proc/PID/stat. */
#define PF_EXITING 0x4
#define FLAGS_FIELD 7

/* "max" reads as 0. */
static u64 read_number(const char *path, const char *file)
{
	autofree char *text = hierarchy_read(memory_hierarchy(), path, file);

	return text ? strtoull(text, NULL, 10) : 0;
}

static struct mt_group v2_usage(const char *path, const char *statistics)
{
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

static u64 v1_limit(const char *path)
{
	u64 limit = read_number(path, "memory.limit_in_bytes");

	return limit < V1_UNLIMITED ? limit : 0;
}

/* v1 does not tell slab from the kernel's other memory, such as stacks and page tables. */
static struct mt_group v1_usage(const char *path, const char *statistics)
{
	return (struct mt_group){
		.used = read_number(path, "memory.usage_in_bytes"),
		.limit = v1_limit(path),
		.anonymous = text_field(statistics, "total_rss"),
		.file = text_field(statistics, "total_cache"),
		.shared = text_field(statistics, "total_shmem"),
		.slab = read_number(path, "memory.kmem.usage_in_bytes"),
		.swap = text_field(statistics, "total_swap"),
	};
}

struct mt_group cgroup_usage(const char *path)
{
	const struct hierarchy *memory = memory_hierarchy();
	autofree char *statistics = memory ? hierarchy_read(memory, path, "memory.stat") : NULL;

	if (!statistics)
		return (struct mt_group){};
	return is_unified(memory) ? v2_usage(path, statistics) : v1_usage(path, statistics);
}

static char *read_oom_file(const char *path)
{
	const struct hierarchy *memory = memory_hierarchy();

	if (!*path)
		return read_text("/proc/vmstat");
	if (!memory)
		return NULL;
	return hierarchy_read(memory, path,
			      is_unified(memory) ? "memory.events" : "memory.oom_control");
}

bool read_oom_counts(const char *path, struct oom_counts *counts)
{
	autofree char *text = read_oom_file(path);

	if (!text || !find_field(text, "oom_kill"))
		return false;
	*counts = (struct oom_counts){ .kills = text_field(text, "oom_kill") };
	if (!*path)
		return true;
	if (is_unified(memory_hierarchy())) {
		counts->hits = text_field(text, "oom");
		counts->limit = read_number(path, "memory.max");
	} else {
		/* v1 counts a hit even if reclaim then makes room, and one with swap apart. */
		counts->hits = read_number(path, "memory.failcnt") +
			       read_number(path, "memory.memsw.failcnt");
		counts->limit = v1_limit(path);
	}
	return true;
}

/* Where a thread is in each of these hierarchies, or NULL if the machine lacks that one. */
struct places {
	const char *v1_memory, *unified, *systemd;
};

static struct places find_places(char *memberships)
{
	struct places places = {};
	struct membership line;

	while (next_membership(&memberships, &line)) {
		if (!*line.controllers)
			places.unified = line.path;
		if (list_has(line.controllers, MEMORY_CONTROLLER))
			places.v1_memory = line.path;
		if (list_has(line.controllers, SYSTEMD_HIERARCHY))
			places.systemd = line.path;
	}
	return places;
}

/*
 * Without memory accounting, systemd leaves a service in its slice's memory
 * cgroup or in the root, and only another hierarchy names it. Returns that
 * name, @other, if it continues @path and passes through no further memory cgroup.
 */
static const char *refine(const char *path, const char *other)
{
	const struct hierarchy *memory = memory_hierarchy();
	autofree char *next_level = NULL;
	const char *rest;

	if (!path || !other)
		return path ?: other;
	rest = path_below(other, path);
	if (!rest || !*rest)
		return path;
	next_level = must(strndup(other, strchrnul(rest + 1, '/') - other));
	return memory && hierarchy_has(memory, next_level) ? path : other;
}

static bool is_exiting(u32 tid)
{
	autofree char *text = read_proc(tid, "stat");
	const char *field = text ? strrchr(text, ')') : NULL;
	int i;

	for (i = 0; field && i < FLAGS_FIELD; i++)
		field = strchr(field + 1, ' ');
	return !field || strtoul(field, NULL, 10) & PF_EXITING;
}

/* A thread that has begun to exit is shown in the root of every v1 hierarchy, wherever it is. */
static bool is_misplaced(const struct places *places, u32 tid)
{
	const char *v1_path = places->v1_memory ?: places->systemd;

	return v1_path && !strcmp(v1_path, "/") && is_exiting(tid);
}

char *cgroup_of_thread(u32 tid)
{
	autofree char *memberships = read_proc(tid, "cgroup");
	struct places places = find_places(memberships);
	const char *path;

	if (!memberships || is_misplaced(&places, tid))
		return NULL;
	path = refine(refine(places.v1_memory, places.unified), places.systemd);
	return printable(text_of(path ?: ""));
}
