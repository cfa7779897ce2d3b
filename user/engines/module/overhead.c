// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/module/overhead.h"

#include <math.h>
#include <memtrace/device.h>
#include <sys/ioctl.h>

/* Long enough that a program's start-up does not decide. */
#define WINDOW (2 * SECOND)
#define MAX_SHARE_IN_TRAPS 0.99

/* The time in traps, against the time in which the same work would have been done without. */
static double slowdown_of(double time_in_traps, u64 busy_time)
{
	double share = fmin(time_in_traps / (double)busy_time, MAX_SHARE_IN_TRAPS);

	return share / (1 - share);
}

double overhead_estimate(struct overhead *overhead, int device, u64 cpu_time)
{
	u64 now = monotonic_time();
	u64 elapsed = now - overhead->time;
	struct mt_costs costs;

	if (elapsed < WINDOW || ioctl(device, MT_IOC_COSTS, &costs))
		return overhead->slowdown;
	if (overhead->time) {
		double traps = (double)(costs.traps - overhead->traps);
		u64 busy_time = max(elapsed, cpu_time - overhead->cpu_time);

		overhead->slowdown = slowdown_of(traps * (double)costs.trap_time, busy_time);
	}
	overhead->time = now;
	overhead->cpu_time = cpu_time;
	overhead->traps = costs.traps;
	return overhead->slowdown;
}
