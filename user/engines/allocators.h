/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing the uprobes for one binary. */
#ifndef ENGINES_ALLOCATORS_H
#define ENGINES_ALLOCATORS_H

#include "engines/pools.h"
#include "symbols/cfi.h"

struct probe_plan {
	VEC(struct mt_probe) probes;
	bool has_malloc;
	/* Allocating functions whose code or returns could not be found. */
	VEC(const char *) unprobed;
};

/* What may kill a process for a return probe, so that return instructions are probed instead. */
enum return_hazard {
	HAZARD_NONE,
	HAZARD_SECCOMP,
	HAZARD_SHADOW_STACK,
	/* The module cannot take a trampoline back from a return address that has been signed. */
	HAZARD_LINK_REGISTER,
};

struct probe_settings {
	struct pools *pools; /* planning sets "found" in each function that the binary has */
	enum return_hazard hazard;
	bool hold_at_exit; /* probe _exit too */
};

void plan_probes(struct probe_plan *plan, struct binary *binary, const struct unwind_table *table,
		 const struct probe_settings *settings);
void probe_plan_free(struct probe_plan *plan);

#endif
