/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading /proc. A process may go at any moment, so nothing here reports failure. */
#ifndef PROC_PROCFS_H
#define PROC_PROCFS_H

#include "base/util.h"

/* A file's text, to free, or NULL. */
char *read_text(const char *path);
/* The number after @key and a colon or a space at the start of a line, or 0. */
u64 text_field(const char *text, const char *key);

/* The numeric names in a directory. */
pid_list list_pids(const char *directory);
/* The status of a thread of @pid that has memory, or NULL: the leader may have exited first. */
char *live_status(u32 pid, u32 *tid);

#endif
