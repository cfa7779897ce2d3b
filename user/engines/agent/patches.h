/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Preparing the jumps of memtrace/agent/patch.h for one binary. */
#ifndef ENGINES_AGENT_PATCHES_H
#define ENGINES_AGENT_PATCHES_H

#include "symbols/cfi.h"

#include <memtrace/agent/patch.h>

struct patch_plan {
	VEC(struct mt_patch) patches; /* the caller frees them */
	bool has_malloc;
	bool lacks_patches; /* some entry has no room for a jump */
};

struct patch_plan plan_patches(struct binary *binary, const struct unwind_table *table);

#endif
