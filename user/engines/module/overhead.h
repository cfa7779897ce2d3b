/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An estimate of how much the uprobes slow the traced processes down. */
#ifndef ENGINES_MODULE_OVERHEAD_H
#define ENGINES_MODULE_OVERHEAD_H

#include "base/util.h"

struct overhead {
	double slowdown; /* 0.05 is 5% */
	u64 cpu_time; /* of the processes, since the last update; the caller adds to it */
	u64 updated_at, traps;
};

/* Returns whether there is a new estimate. */
bool overhead_update(struct overhead *overhead, int device);

#endif
