// SPDX-License-Identifier: GPL-2.0-or-later
/* Built twice, with other names and frame sizes, so that stale rows or names show. */
#include "../workload.h"

#ifndef NAME
#define NAME first_plugin
#define FRAME 100
#endif

void NAME(long size);

void NAME(long size)
{
	char frame[FRAME];

	use(frame);
	use(malloc(size));
}
