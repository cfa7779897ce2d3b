// SPDX-License-Identifier: GPL-2.0-or-later
/* Stacks that are deep, or that pass through code which is hard to walk. */
#include "ledger.h"

#include <alloca.h>
#include <csignal>

namespace shop
{
template <typename T> struct Basket {
	SITE void *fill(int count)
	{
		return use(new T[count]);
	}
};
} // namespace shop

static SITE void site_deep(int depth, long size)
{
	char padding[200];

	if (depth)
		site_deep(depth - 1, size);
	else
		ALLOCATED(malloc(size), size);
	use(padding);
}

static SITE void site_in_handler(int)
{
	ALLOCATED(malloc(11), 11);
}

static SITE void interrupted(void)
{
	raise(SIGUSR1);
	use(nullptr);
}

/* Both of these make the compiler realign the stack through a register. */
static SITE void site_realigned(int size)
{
	alignas(64) char aligned[64];

	use(aligned);
	use(alloca(size));
	ALLOCATED(malloc(22), 22);
}

static SITE int site_in_callback(const void *, const void *)
{
	ALLOCATED(malloc(33), 33);
	return 0;
}

int main(int argc, char **)
{
	int items[2] = {};

	site_deep(200, 1000);
	site_deep(400, 2000);
	signal(SIGUSR1, site_in_handler);
	interrupted();
	site_realigned(argc * 100);
	qsort(items, 2, sizeof(*items), site_in_callback);
	shop::Basket<double>().fill(5);
	print_ledger();
}
