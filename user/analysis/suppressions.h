/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Live blocks that are not worth reporting: the runtimes' own, and those that the user names. */
#ifndef ANALYSIS_SUPPRESSIONS_H
#define ANALYSIS_SUPPRESSIONS_H

#include "formats/suppression_file.h"
#include "model/catalog.h"

/* Zeroed has only the built-in ones. */
struct suppressions {
	glob_list globs; /* for the function, file or object of any frame */
	bool no_built_in;
};

bool is_suppressed(const struct suppressions *suppressions, const frame_list *frames);
void suppressions_free(struct suppressions *suppressions);

#endif
