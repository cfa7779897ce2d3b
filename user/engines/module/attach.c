// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/module/attach.h"
#include "proc/cgroups.h"

#include <unistd.h>

static u32 status_field(u32 pid, const char *key)
{
	autofree char *path = format("/proc/%u/status", pid), *status = read_text(path);

	return status ? text_field(status, key) : 0;
}

/* Returns how many were new. The module follows forks only of those that it has been given. */
static int attach_children(struct device *device, struct map *attached)
{
	pid_list pids = list_pids("/proc");
	int count = 0;

	vec_for_each(pid, &pids) {
		int result;

		if (*pid == (u32)getpid() || map_get(attached, *pid) ||
		    !map_get(attached, status_field(*pid, "PPid")))
			continue;
		map_set(attached, *pid, 1);
		result = device_attach(device, *pid, 0);
		count = result < 0 ? -1 : count + !result;
		if (result < 0)
			break;
	}
	vec_free(&pids);
	return count;
}

/* A thread's id stands for its process. */
static int attach_named(struct device *device, u32 id, struct map *attached)
{
	u32 pid = status_field(id, "Tgid");
	int result;

	if (!pid)
		return fail(
			"cannot attach to process %u: there is no such process; look its pid up with ps or pgrep",
			id);
	if (map_get(attached, pid))
		return 0;
	map_set(attached, pid, 1);
	result = device_attach(device, pid, 0);
	if (result > 0 && !map_get(attached, status_field(pid, "PPid")))
		return fail(
			"cannot attach to process %u: it has exited, or is a kernel thread; look for another with ps",
			id);
	return result < 0 ? -1 : 0;
}

int attach_processes(struct device *device, const pid_list *pids)
{
	struct map attached = {};
	int result = 0;

	vec_for_each(pid, pids)
		result = result ?: attach_named(device, *pid, &attached);
	if (!result)
		do
			result = attach_children(device, &attached);
		while (result > 0);
	map_free(&attached);
	return result;
}

int attach_cgroup(struct device *device, const char *path, struct model *model)
{
	pid_list pids = cgroup_members(path);
	int result = 0;

	vec_for_each(pid, &pids)
		if (result >= 0 && *pid != (u32)getpid() && !model_process(model, *pid))
			result = device_attach(device, *pid, 0);
	vec_free(&pids);
	return result < 0 ? -1 : 0;
}

int attach_machine(struct device *device)
{
	pid_list pids = list_pids("/proc");
	int result = 0;

	vec_for_each(pid, &pids)
		if (result >= 0 && *pid != (u32)getpid())
			result = device_attach(device, *pid, 0);
	vec_free(&pids);
	return result < 0 ? -1 : 0;
}
