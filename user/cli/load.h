/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading the TRACE of any command. */
#ifndef CLI_LOAD_H
#define CLI_LOAD_H

#include "cli/options.h"
#include "model/model.h"
#include "symbols/debug_files.h"

int search_from_options(struct debug_search *search, const struct options *options);
/* Feed the model, and after it @next unless that is NULL. */
int load_trace(const struct options *options, const char *path, struct model *model,
	       struct sink *next);

#endif
