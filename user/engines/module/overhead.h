/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An estimate of how much the uprobes slow the traced processes down. */
#ifndef ENGINES_MODULE_OVERHEAD_H
#define ENGINES_MODULE_OVERHEAD_H

#include "base/util.h"

/* Zeroed is ready. All is as of the end of the last window. */
struct overhead {
	double slowdown;
	u64 time, cpu_time, traps;
};

/* Over the last whole window: 0.05 is 5%. @cpu_time is all that the processes have used. */
double overhead_estimate(struct overhead *overhead, int device, u64 cpu_time);

#endif
