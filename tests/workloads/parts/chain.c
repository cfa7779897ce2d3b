// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls that take everything to name: an inlined function, a static one and an
 * exported one, with no frame pointers. It is built as a program and as a library.
 */
#include "../workload.h"

#define CHAIN_BYTES 43210

void *chain_exported(void);

static inline __attribute__((always_inline)) void *chain_inlined(void)
{
	return use(malloc(CHAIN_BYTES));
}

static SITE void *chain_static(void)
{
	char frame[200];

	use(frame);
	return use(chain_inlined());
}

SITE void *chain_exported(void)
{
	return use(chain_static());
}

int main(void)
{
	return !chain_exported();
}
