// SPDX-License-Identifier: GPL-2.0-or-later
/* A wrapper, such as users preload in front of their allocator. */
#include <dlfcn.h>
#include <stdlib.h>

long nr_calls;

void *malloc(size_t size)
{
	static void *(*next)(size_t size);
	void *block;

	if (!next)
		next = dlsym(RTLD_NEXT, "malloc");
	block = next(size);
	nr_calls++;
	return block;
}

void free(void *block)
{
	static void (*next)(void *block);

	if (!next)
		next = dlsym(RTLD_NEXT, "free");
	next(block);
	nr_calls++;
}
