/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroup that --cgroup or --unit names, and its members. */
#ifndef PROC_CGROUP_TARGETS_H
#define PROC_CGROUP_TARGETS_H

#include "proc/hierarchies.h"

/* A process is a member if it is at or below @path in any of @hierarchies. */
struct cgroup_target {
	char *path;
	hierarchy_list hierarchies;
};

/* These two return a cgroup, which need not exist yet and is never freed, or fail. */
const struct cgroup_target *cgroup_of_path(const char *given);
const struct cgroup_target *cgroup_of_unit(const char *name);

/* A process is listed once for each hierarchy in which it is a member. */
pid_list cgroup_members(const struct cgroup_target *target);

#endif
