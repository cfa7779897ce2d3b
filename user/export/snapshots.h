/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --every: a directory of small traces, each a checkpoint of the totals and nothing else. */
#ifndef EXPORT_SNAPSHOTS_H
#define EXPORT_SNAPSHOTS_H

#include "formats/output.h"
#include "model/checkpoint.h"

#define SNAPSHOT_PATTERN "memtrace-*.fxt.zst"

typedef VEC(char *) path_list;

/* Returns its path, to free, or NULL. @output, which is opened with @flags, tells how it went. */
char *snapshot_write(const struct model *model, const char *directory, enum checkpoint_kind kind,
		     struct output *output, unsigned int flags);
/* Oldest first. There are none if @directory cannot be read. */
path_list list_snapshots(const char *directory);
void free_paths(path_list *paths);
/* Of a snapshot that is taken at @wall_time. Returns a path to free. */
char *snapshot_path_at(const char *directory, u64 wall_time);

struct export;

/* Write the snapshot that has waited for a scan. */
void snapshots_go_on(struct export *export);

#endif
