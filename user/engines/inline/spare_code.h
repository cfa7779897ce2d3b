/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Places in a process's address space for code of ours. */
#ifndef ENGINES_INLINE_SPARE_CODE_H
#define ENGINES_INLINE_SPARE_CODE_H

#include "engines/inline/tracee.h"

/* Bytes that are executable only because they share a page with code. Returns 0 if there are none. */
u64 find_spare_code(const struct tracee *tracee, size_t size);

/* Well within a jump, and within that of the data that displaced instructions use. */
bool is_within_reach(u64 a, u64 b);
/* Unmapped addresses within reach of @site. Returns 0 if there are none. */
u64 find_hole(const struct maps *maps, u64 site, size_t size);

#endif
