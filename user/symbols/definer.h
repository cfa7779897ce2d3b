/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writing the definitions of functions and locations, each function once. */
#ifndef SYMBOLS_DEFINER_H
#define SYMBOLS_DEFINER_H

#include "base/event.h"
#include "symbols/lines.h"

struct definer {
	struct sink *sink;
	const u64 *now; /* the time to give each definition */
	struct debug_search *search;
	struct intern functions;
};

/* These return -1 if the sink fails. The first returns the function's id otherwise. */
s64 define_function(struct definer *definer, u32 object, const struct source_frame *frame);
int define_location(struct definer *definer, u32 id, u32 object, u64 address,
		    const struct source_frame *frames, size_t count);
/* Look the address up in @binary. Unknown code is named "object+offset". */
int define_location_in(struct definer *definer, u32 id, u32 object, u64 address,
		       struct binary *binary);

#endif
