// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/headroom.h"
#include "proc/cgroups.h"
#include "proc/procfs.h"

#include <sys/resource.h>
#include <unistd.h>

u64 own_memory(void)
{
	autofree char *status = read_text("/proc/self/status");

	return status ? kilobyte_field(status, "RssAnon") : 0;
}

static void lower(struct headroom *nearest, const char *name, u64 limit, u64 used)
{
	u64 left = less(limit, used);

	if (left < nearest->left)
		*nearest = (struct headroom){ .name = name, .limit = limit, .left = left };
}

struct headroom own_headroom(void)
{
	autofree char *status = read_text("/proc/self/status");
	struct headroom nearest = { .left = UINT64_MAX };
	struct rlimit limit;

	if (!status)
		return nearest;
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		lower(&nearest, "ulimit -v", limit.rlim_cur, kilobyte_field(status, "VmSize"));
	if (!getrlimit(RLIMIT_DATA, &limit) && limit.rlim_cur != RLIM_INFINITY)
		lower(&nearest, "ulimit -d", limit.rlim_cur, kilobyte_field(status, "VmData"));
	return nearest;
}

/* The kernel can drop the pages of files, but not those of tmpfs. */
static void lower_to_cgroup(struct headroom *nearest, const char *path)
{
	struct mt_group usage = cgroup_usage(path);
	u64 droppable = less(usage.file, usage.shared);

	if (usage.limit)
		lower(nearest, "its cgroup", usage.limit, less(usage.used, droppable));
}

struct headroom shared_headroom(void)
{
	autofree char *machine = read_text("/proc/meminfo");
	autofree char *cgroup = cgroup_of_thread(getpid());
	struct headroom nearest = { .left = UINT64_MAX };
	char *slash;

	if (machine) {
		u64 total = kilobyte_field(machine, "MemTotal") +
			    kilobyte_field(machine, "SwapTotal");
		u64 left = kilobyte_field(machine, "MemAvailable") +
			   kilobyte_field(machine, "SwapFree");

		lower(&nearest, "the machine", total, less(total, left));
	}
	/* In a container, the root has the limit. */
	lower_to_cgroup(&nearest, "/");
	for (slash = cgroup ? strrchr(cgroup, '/') : NULL; slash; slash = strrchr(cgroup, '/')) {
		lower_to_cgroup(&nearest, cgroup);
		*slash = '\0';
	}
	return nearest;
}

u64 least_headroom(void)
{
	return min(own_headroom().left, shared_headroom().left);
}
