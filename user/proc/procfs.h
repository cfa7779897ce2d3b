/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading /proc. A process may go at any moment, so nothing here reports failure. */
#ifndef PROC_PROCFS_H
#define PROC_PROCFS_H

#include "base/util.h"

#include <memtrace/schema.h>
#include <time.h>

/* A file's text, to free, or NULL. */
char *read_text(const char *path);
/* The same for /proc/@pid/@name. */
char *read_proc(u32 pid, const char *name);
/* A descriptor of that file, which closes on exec; or -1. */
int open_proc(u32 pid, const char *name, int flags);
/* To free; empty if the process has gone. */
char *process_name(u32 pid);
/* What follows @key and a colon or a space at the start of a line, or NULL. */
const char *find_field(const char *text, const char *key);
/* The number there, or 0. */
u64 text_field(const char *text, const char *key);
/* In bytes, where the file says kB. */
u64 kilobyte_field(const char *text, const char *key);

/* The numeric names in a directory. */
pid_list list_pids(const char *directory);
/* A number from /proc/@pid/status, or 0. */
u64 status_field(u32 pid, const char *key);
/* The status of a thread of @pid that has memory, or NULL: the leader may have exited first. */
char *live_status(u32 pid, u32 *tid);
bool process_is_alive(u32 pid);
/* In whole seconds, or 0. */
time_t process_age(u32 pid);
/* By which a process knows itself, in its own pid namespace. */
u32 innermost_pid(u32 pid);

/* The kernel adds this to the path of a deleted file. */
#define DELETED_MARK " (deleted)"
/* These two give a string to free, without that mark. */
char *path_of_link(const char *link);
char *path_of_descriptor(int fd);
/* One of its descriptors, as the caller's own; or -1, as before Linux 5.6. */
int copy_descriptor(u32 pid, int fd);
/* All zero if it cannot be read. */
struct mt_group machine_usage(void);
/* 0 on a kernel without hugetlb pages. */
u64 default_huge_page_bytes(void);

#endif
