// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * An allocator whose malloc() is an IFUNC. Its free() is shaped as glibc 2.43's, which leaves
 * to set up a thread's cache and is then entered again. It never reuses memory.
 */
#include "../workload.h"

#define ALIGNMENT 16

static char arena[4 * MIB] __attribute__((aligned(ALIGNMENT)));
static size_t used;
static volatile int has_cache;

static SITE void *take(size_t size)
{
	return arena +
	       __atomic_fetch_add(&used, (size / ALIGNMENT + 1) * ALIGNMENT, __ATOMIC_RELAXED);
}

static __attribute__((used)) void *(*choose_malloc(void))(size_t)
{
	return take;
}

void *malloc(size_t size) __attribute__((ifunc("choose_malloc")));

void *calloc(size_t count, size_t size)
{
	return take(count * size);
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(take(size), block, size) : take(size);
}

static SITE void release(void *block);

static SITE void set_up_cache(void *block)
{
	has_cache = 1;
	release(block);
}

static SITE void release(void *block)
{
	CHECK(!block || (size_t)((char *)block - arena) < sizeof(arena));
	if (block && !has_cache)
		set_up_cache(block);
}

void free(void *block) __attribute__((alias("release")));
