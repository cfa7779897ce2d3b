// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/namespaces.h"
#include "proc/procfs.h"

#include <sys/stat.h>
#include <unistd.h>

/* Tagged ids then lie above a job's spare pids, and below the tids of folded threads. */
#define FIRST_NUMBER 4
#define NR_NUMBERS 256
#define ID_MASK ((1U << MT_ID_BITS) - 1)

u64 namespace_of(u32 pid, const char *kind)
{
	autofree char *path = format("/proc/%u/ns/%s", pid, kind);
	struct stat status = {};

	stat(path, &status);
	return status.st_ino;
}

u32 tagged_pid(struct namespaces *namespaces, u32 pid)
{
	u64 inode = namespace_of(pid, "pid");
	u32 number = FIRST_NUMBER;

	if (!inode || inode == namespace_of(getpid(), "pid"))
		return pid;
	while (number < namespaces->inodes.count && namespaces->inodes.at[number] != inode)
		number++;
	if (number == NR_NUMBERS)
		return 0;
	*vec_reach(&namespaces->inodes, number) = inode;
	return number << MT_ID_BITS | innermost_pid(pid);
}

/* The task is most likely among the newest. */
static u32 search(const struct namespaces *namespaces, const char *directory, u32 id)
{
	u32 number = id >> MT_ID_BITS, found = 0;
	pid_list ids = {};
	size_t i;

	if (number < namespaces->inodes.count)
		ids = list_pids(directory);
	for (i = ids.count; i > 0 && !found; i--)
		if (namespace_of(ids.at[i - 1], "pid") == namespaces->inodes.at[number] &&
		    innermost_pid(ids.at[i - 1]) == (id & ID_MASK))
			found = ids.at[i - 1];
	vec_free(&ids);
	return found;
}

/* @pid is 0 for a process. */
static u32 outer_id(struct namespaces *namespaces, u32 pid, u32 id, bool is_new)
{
	u32 outer = is_tagged(id) ? map_get(&namespaces->outer_ids, id) : id;
	autofree char *directory = NULL;

	if (!is_tagged(id) || (outer && !is_new))
		return outer;
	directory = pid ? format("/proc/%u/task", pid) : format("/proc");
	outer = search(namespaces, directory, id) ?: outer ?: id;
	map_set(&namespaces->outer_ids, id, outer);
	return outer;
}

u32 outer_pid(struct namespaces *namespaces, u32 id, bool is_new)
{
	return outer_id(namespaces, 0, id, is_new);
}

u32 outer_tid(struct namespaces *namespaces, u32 pid, u32 id, bool is_new)
{
	return outer_id(namespaces, pid, id, is_new);
}
