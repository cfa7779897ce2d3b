/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of one or more files, with the symbols and the selection that the options ask for. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include "cli/options.h"
#include "export/snapshots.h"
#include "symbols/debug_files.h"

/* The files that are to be read as one. */
struct source {
	path_list paths;
	struct map own_pids; /* as from job_read() */
};

int search_from_options(struct debug_search *search, const struct options *options);

int read_as_it_is(struct source *source, struct sink *sink);
int read_as_asked(const struct options *options, struct source *source, struct sink *sink);

#endif
