/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stage that names a trace's locations anew, from debug files found by build id. */
#ifndef SYMBOLS_RESYMBOLIZE_H
#define SYMBOLS_RESYMBOLIZE_H

#include "symbols/definer.h"

struct recorded_function {
	char *name; /* mangled, if the trace has it so */
	char *file;
	u32 line;
	u32 object; /* of a location that has it */
	bool is_bare;
};

struct resymbolizer {
	struct sink sink;
	struct definer definer;
	u64 now;
	VEC(struct binary *) binaries; /* by object; NULL where nothing was found */
	VEC(struct recorded_function) functions; /* by their ids in the trace */
	size_t renamed; /* how many locations were named anew */
};

void resymbolizer_init(struct resymbolizer *stage, struct debug_search *search, struct sink *next);
void resymbolizer_free(struct resymbolizer *stage);

#endif
