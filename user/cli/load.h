/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the TRACE of any command, and the other files that its options name. */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "analysis/history.h"
#include "analysis/suppressions.h"
#include "cli/options.h"

/* A directory stands for its newest snapshot. Returns a path to free. */
char *trace_path(const char *given);
/* Feed the model, and after it @next unless that is NULL. Several traces are read as one job. */
int load_traces(const struct options *options, const word_list *given, struct model *model,
		struct sink *next);
/* Initializes @history. That of a directory by itself is made from all its snapshots. */
int load_history(const struct options *options, const word_list *given, struct model *model,
		 struct history *history);
/* Initializes @suppressions, even if it fails. */
int load_suppressions(const struct options *options, struct suppressions *suppressions);
/* Fails if writing to @output, which may be NULL, would destroy a trace that is to be read. */
int check_not_input(const struct options *options, const char *output);

#endif
