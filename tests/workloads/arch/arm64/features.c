// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: features MODE: what only arm64 has. */
#include "../../ledger.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#define TAG_SHIFT 56
#define BLOCK_BYTES 1000

static void *volatile held;

static void *tagged(void *pointer, unsigned long tag)
{
	return (void *)((unsigned long)pointer | tag << TAG_SHIFT);
}

static SITE void site_held(void)
{
	held = tagged(ALLOCATED(malloc(BLOCK_BYTES), BLOCK_BYTES), 0x0b);
	expect(__func__, "lost_space", 0);
}

static SITE void site_mapping(void)
{
	char *area = PRIVATE_MAPPING(3 * PAGE, READ_WRITE);

	CHECK(munmap(tagged(area, 0x05), PAGE) == 0);
	book(__func__, MMAP_SPACE, 3 * PAGE);
	book(__func__, MAPPED_SPACE, 2 * PAGE);
}

/* A pool that gives each use of its one item another tag. */
SITE void *pool_get(long size);
SITE void pool_put(void *item);

void *pool_get(long size)
{
	static char item[BLOCK_BYTES];
	static unsigned long tag;

	return tagged(touch(item, size), ++tag);
}

void pool_put(void *item)
{
	touch(item, 1);
}

static SITE void site_pool(void)
{
	pool_put(pool_get(BLOCK_BYTES));
	touch(pool_get(BLOCK_BYTES), 1);
	expect(__func__, "pool_alloc_space", 2 * BLOCK_BYTES);
	expect(__func__, "pool_inuse_space", BLOCK_BYTES);
}

/* The CPU ignores a pointer's top byte. */
static void tags(void)
{
	CHECK(prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE, 0, 0, 0) == 0);
	site_held();
	site_mapping();
	site_pool();
}

/* Calls pool_leaf() with a pattern in SVE's registers, and returns how many elements have changed. */
long count_changed_elements(long size, void *block);

/* clang-format off */
__asm__(".arch_extension sve; .pushsection .text\n"
	".globl pool_leaf; .type pool_leaf, %function\n"
	"pool_leaf: .cfi_startproc\n"
	"	mov x0, x1\n"
	"	ret\n"
	"	.cfi_endproc; .size pool_leaf, . - pool_leaf\n"
	".globl count_changed_elements; .type count_changed_elements, %function\n"
	"count_changed_elements: .cfi_startproc\n"
	"	stp x29, x30, [sp, -16]!\n"
	"	.cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
	"	ptrue p5.b\n"
	"	dup z20.b, 7\n"
	"	bl pool_leaf\n"
	"	cmpeq p1.b, p5/z, z20.b, 7\n"
	"	cntb x0\n"
	"	decp x0, p1.b\n"
	"	ldp x29, x30, [sp], 16\n"
	"	ret\n"
	"	.cfi_endproc; .size count_changed_elements, . - count_changed_elements; .popsection");
/* clang-format on */

static void *call_with_vectors(void *block)
{
	CHECK(count_changed_elements(BLOCK_BYTES, block) == 0);
	return NULL;
}

/* The agent makes system calls at a thread's first hook. */
static void vectors(void)
{
	static char block[BLOCK_BYTES];

	run_threads(1, call_with_vectors, block);
	expect("count_changed_elements", "pool_alloc_space", BLOCK_BYTES);
}

static void print_flags_of(const char *name)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	char line[MAX_LINE_BYTES];
	int is_its_code = 0;

	while (fgets(line, sizeof(line), smaps)) {
		if (strstr(line, " r-xp ") && strstr(line, name))
			is_its_code = 1;
		if (is_its_code && strstr(line, "VmFlags:"))
			break;
	}
	print_fact("has_bti", is_its_code && strstr(line, " bt "));
	fclose(smaps);
}

/* No lookup reaches this allocator, so that each engine writes to its code. */
static SITE void site_guarded(void)
{
	void *library = dlopen("libguarded_malloc.so", RTLD_NOW);
	void *(*allocate)(size_t) = dlsym(library, "mi_malloc");

	ALLOCATED(allocate(BLOCK_BYTES), BLOCK_BYTES);
	print_flags_of("libguarded_malloc.so");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "tags", tags }, { "vectors", vectors }, { "guarded", site_guarded }, {}
	};

	return run_mode(modes, argc, argv);
}
