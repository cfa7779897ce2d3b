/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unified cgroup hierarchy. Paths start at its root, as in /proc/PID/cgroup. */
#ifndef PROC_CGROUPS_H
#define PROC_CGROUPS_H

#include "base/util.h"

/* These two return a path to free, which need not exist yet, or fail. */
char *cgroup_of_path(const char *given);
char *cgroup_of_unit(const char *name);

/* With those of the cgroups below it. */
pid_list cgroup_members(const char *path);
/* Text to free, or NULL. */
char *cgroup_read(const char *path, const char *file);

#endif
