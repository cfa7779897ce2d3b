// SPDX-License-Identifier: GPL-2.0-or-later
/* A library that is loaded through the link named for its soname, and leaks. */
#include "../workload.h"

void shop_open(long size);

void shop_open(long size)
{
	use(malloc(size));
}
