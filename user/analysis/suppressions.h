/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Live blocks that are not worth reporting: the runtimes' own, and those that the user names. */
#ifndef ANALYSIS_SUPPRESSIONS_H
#define ANALYSIS_SUPPRESSIONS_H

#include "formats/suppression_file.h"
#include "model/catalog.h"

/* Zeroed has only the built-in ones. */
struct suppressions {
	pattern_list patterns;
	bool no_built_in;
};

/* @allocator is the symbol of the function that the stack called, or NULL if it made no heap block. */
bool is_suppressed(const struct suppressions *suppressions, const frame_list *frames,
		   const char *allocator);
void suppressions_free(struct suppressions *suppressions);

#endif
