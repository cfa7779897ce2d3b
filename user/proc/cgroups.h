/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unified cgroup hierarchy. Paths start at its root, as in /proc/PID/cgroup. */
#ifndef PROC_CGROUPS_H
#define PROC_CGROUPS_H

#include "base/util.h"

#include <memtrace/schema.h>

/* These two return a path to free, which need not exist yet, or fail. */
char *cgroup_of_path(const char *given);
char *cgroup_of_unit(const char *name);
/* A printable path to free: empty without the unified hierarchy, and NULL if @pid has gone. */
char *cgroup_of_process(u32 pid);

/* With those of the cgroups below it. */
pid_list cgroup_members(const char *path);
/* All zero without the memory controller. */
struct mt_group cgroup_usage(const char *path);

#endif
