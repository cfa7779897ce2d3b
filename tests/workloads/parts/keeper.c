// SPDX-License-Identifier: GPL-2.0-or-later
/* A plug-in that allocates with the C library, or with a hidden jemalloc under a prefix of its own. */
#include "../arch/cpu.h"
#include "../workload.h"

#ifdef PRIVATE_JEMALLOC
void *shop_mallocx(size_t size, int flags);
void shop_dallocx(void *block, int flags);
#define malloc(size) shop_mallocx(size, 0)
#define free(block) shop_dallocx(block, 0)
#endif

/* It begins as a function does that the agent has patched. */
#ifdef JUMPING_MALLOC
__asm__(".pushsection .text; .globl malloc; .type malloc, @function\n"
	"malloc: " JUMP_TO(__libc_malloc) "; .popsection");
#endif

#ifdef NEEDS_WRAPPER
extern long nr_calls;
long *count_of_wrapper = &nr_calls;
#endif

void *plugin_keeps(long size);
void *plugin_gives(long size);
void *plugin_frees(void *block);

SITE void *plugin_keeps(long size)
{
	return touch(use(malloc(size)), size);
}

SITE void *plugin_gives(long size)
{
	return use(malloc(size));
}

SITE void *plugin_frees(void *block)
{
	free(block);
	return use(NULL);
}

#ifdef PROGRAM
int main(void)
{
	for (int i = 0; i < 20; i++)
		plugin_keeps(MIB);
}
#endif
