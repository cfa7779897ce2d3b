// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/module/overhead.h"

#include <math.h>
#include <memtrace/device.h>
#include <sys/ioctl.h>

/* Long enough that a program's start-up does not decide. */
#define WINDOW (2 * SECOND)
#define MOST_IN_TRAPS 0.99

/* The time in traps, against the time in which the same work would have been done without. */
bool overhead_update(struct overhead *overhead, int device)
{
	u64 now = monotonic_time(), elapsed = now - overhead->updated_at;
	bool is_first = !overhead->updated_at;
	struct mt_costs costs;
	double share;

	if (elapsed < WINDOW || ioctl(device, MT_IOC_COSTS, &costs))
		return false;
	share = (double)(costs.traps - overhead->traps) * (double)costs.trap_time /
		(double)max(elapsed, overhead->cpu_time);
	share = is_first ? 0 : fmin(share, MOST_IN_TRAPS);
	*overhead = (struct overhead){ share / (1 - share), 0, now, costs.traps };
	return !is_first;
}
