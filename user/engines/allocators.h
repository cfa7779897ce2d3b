/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing the uprobes for one binary. */
#ifndef ENGINES_ALLOCATORS_H
#define ENGINES_ALLOCATORS_H

#include "engines/pools.h"
#include "symbols/cfi.h"

struct probe_plan {
	VEC(struct mt_probe) probes;
	bool has_malloc;
	VEC(const char *) unprobed; /* allocating functions whose returns could not be found */
};

struct probe_settings {
	struct pools *pools; /* those that are found get marked */
	bool avoid_return_probes;
	bool hold_at_exit;
};

void plan_probes(struct probe_plan *plan, struct binary *binary, const struct unwind_table *table,
		 const struct probe_settings *settings);
void probe_plan_free(struct probe_plan *plan);

#endif
