// SPDX-License-Identifier: GPL-2.0-or-later
/* An allocator that runs the program's code in mid-call. It never reuses memory. */
#include "../arch/cpu.h"

#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 16
#define ARENA_BYTES (64 << 20)

void (*toy_hook)(void);

static char arena[ARENA_BYTES] __attribute__((aligned(ALIGNMENT)));
static size_t used;

/* Even a block of no bytes takes room, so that its address is its own. */
static void *take(size_t size)
{
	size_t room = (size / ALIGNMENT + 1) * ALIGNMENT;

	return arena + __atomic_fetch_add(&used, room, __ATOMIC_RELAXED);
}

/* A jump through this hides where malloc() returns, so that it needs a return probe. */
#ifdef PLAIN_RETURN
#define last_step take
#else
static void *(*volatile last_step)(size_t size) = take;
#endif

void *malloc(size_t size)
{
	void (*hook)(void) = toy_hook;

	/* So that any compiler begins this with a push, which a probe can move to. */
	__asm__ volatile("" ::: CALLEE_SAVED);
	toy_hook = NULL;
	if (hook)
		hook();
	return last_step(size);
}

void *calloc(size_t count, size_t size)
{
	return take(count * size);
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(take(size), block, size) : take(size);
}

void free(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
}
