/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The mounted cgroup hierarchies. cgroup v2 has one, the unified hierarchy. v1
 * has one for each set of controllers, and systemd's, which has none. A hybrid
 * machine has both kinds. Paths start at a hierarchy's root, as in /proc/PID/cgroup.
 */
#ifndef PROC_HIERARCHIES_H
#define PROC_HIERARCHIES_H

#include "base/util.h"

#include <sys/types.h>

/* Items of the lists of controllers. */
#define MEMORY_CONTROLLER "memory"
#define SYSTEMD_HIERARCHY "name=systemd"

/* A line of /proc/PID/cgroup. */
struct membership {
	u32 id;
	const char *controllers; /* with commas between; empty for the unified hierarchy */
	const char *path;
};

/* Takes the next line off @rest, which it cuts up and points into. Returns false at the end. */
bool next_membership(char **rest, struct membership *membership);
/* Whether @item is one of those that commas, spaces or newlines separate in @list. */
bool list_has(const char *list, const char *item);

struct hierarchy {
	u32 id;
	const char *controllers;
	const char *mount_point;
	const char *root; /* the cgroup that is mounted there: "/", but for in a container */
	dev_t device;
	ino_t inode; /* of @mount_point */
};

typedef VEC(struct hierarchy) hierarchy_list;

static inline bool is_unified(const struct hierarchy *hierarchy)
{
	return !*hierarchy->controllers;
}

/* These two give what was mounted at the first call. */
const hierarchy_list *mounted_hierarchies(void);
/* The one that has the memory controller, or NULL. */
const struct hierarchy *memory_hierarchy(void);

bool hierarchy_has(const struct hierarchy *hierarchy, const char *path);
/* The text of one of a cgroup's files, to free, or NULL. */
char *hierarchy_read(const struct hierarchy *hierarchy, const char *path, const char *file);

typedef void cgroup_visitor(void *context, const struct hierarchy *hierarchy, const char *path);
/* Calls @visit for @top and for each cgroup below it. */
void hierarchy_walk(const struct hierarchy *hierarchy, const char *top, cgroup_visitor *visit,
		    void *context);

/* The rest of @path, which is empty or starts with a slash, or NULL if it is outside @ancestor. */
const char *path_below(const char *path, const char *ancestor);

#endif
