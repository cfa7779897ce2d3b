/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroup a process's memory counts in, and how much one holds, under v1 and v2 alike. */
#ifndef PROC_CGROUPS_H
#define PROC_CGROUPS_H

#include "base/util.h"

#include <memtrace/schema.h>

/*
 * A printable path to free: empty without cgroups, and NULL if @tid has gone or
 * is going. The memory counts in each cgroup on this path that has the controller.
 */
char *cgroup_of_thread(u32 tid);
/* With those below it. All zero without the memory controller. */
struct mt_group cgroup_usage(const char *path);

struct oom_counts {
	u64 kills; /* of its processes, whichever limit was reached */
	u64 hits; /* of its limit */
	u64 limit; /* 0 for none */
};

/* An empty @path is the machine. Returns false if it has no such counts, as before Linux 4.13. */
bool read_oom_counts(const char *path, struct oom_counts *counts);

#endif
