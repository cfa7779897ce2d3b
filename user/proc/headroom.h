/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much more memory the reader itself can have. */
#ifndef PROC_HEADROOM_H
#define PROC_HEADROOM_H

#include "base/util.h"

struct headroom {
	const char *name; /* of the limit */
	u64 limit, left;
};

/* Anonymous and resident. */
u64 own_memory(void);
/* Of the limits that are the reader's alone, the nearest. Without one, UINT64_MAX is left. */
struct headroom own_headroom(void);
/* Likewise of those that it shares with others: the machine's and its cgroups'. */
struct headroom shared_headroom(void);
/* The bytes left under the nearest limit of either kind. */
u64 least_headroom(void);

#endif
