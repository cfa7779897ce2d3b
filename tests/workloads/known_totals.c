// SPDX-License-Identifier: GPL-2.0-or-later
/* Every allocator entry point and mapping call, with totals known to the byte. */
#include "ledger.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/syscall.h>

#define NR_THREADS 4
/* More than brk can give: half of the address space. */
#define TOO_MUCH_BRK (1L << 46)

static volatile size_t too_much = SIZE_MAX / 2;

/* Allocates and frees @count blocks, but for every tenth. */
#define DEFINE_SITE(name, count, size, call)                 \
	static SITE void name(void)                          \
	{                                                    \
		for (int i = 0; i < (count); i++) {          \
			void *block = ALLOCATED(call, size); \
			if (i % 10) {                        \
				free(block);                 \
				FREED(size);                 \
			}                                    \
		}                                            \
	}

DEFINE_SITE(site_malloc, 100, 100L + i, malloc(100 + i))
DEFINE_SITE(site_empty, 11, 0, malloc(0)) /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
DEFINE_SITE(site_calloc, 50, 7L * 24, calloc(7, 24))
DEFINE_SITE(site_realloc_null, 30, 333, realloc(use(NULL), 333))
DEFINE_SITE(site_aligned_alloc, 20, 512, aligned_alloc(256, 512))
DEFINE_SITE(site_memalign, 21, 700, memalign(i % 2 ? 8 : 128, 700))
DEFINE_SITE(site_valloc, 12, 5000, valloc(5000))
DEFINE_SITE(site_large, 3, 3 * MIB, malloc(3 * MIB))
DEFINE_SITE(site_thread, scaled(1000), 48, malloc(48))
#ifndef NO_PVALLOC
DEFINE_SITE(site_pvalloc, 13, 6000, pvalloc(6000))
#endif

static SITE void site_posix_memalign(void)
{
	void *block;

	for (int i = 0; i < 20; i++) {
		CHECK(posix_memalign(&block, i % 2 ? 16 : 4096, 900) == 0);
		ALLOCATED(block, 900);
	}
	free(block);
	FREED(900);
}

static SITE void site_realloc(void)
{
	long size = 16;
	void *block = ALLOCATED(malloc(size), size);

	for (; size < MIB; size *= 2) {
		block = ALLOCATED(realloc(block, 2 * size), 2 * size);
		FREED(size);
	}
	ALLOCATED(realloc(block, 1000), 1000);
	FREED(size);
}

static SITE void site_reallocarray(void)
{
	void *block = ALLOCATED(reallocarray(NULL, 10, 12), 120);

	ALLOCATED(reallocarray(block, 1000, 12), 12000);
	FREED(120);
}

/* Some allocators answer with a block of no bytes. */
static SITE void site_realloc_zero(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI) */
	void *block = use(realloc(ALLOCATED(malloc(77), 77), 0));

	FREED(77);
	if (block)
		ALLOCATED(block, 0);
}

static SITE void site_failures(void)
{
	void *block = ALLOCATED(malloc(55), 55);
	void *stale = block;

	CHECK(!use(malloc(too_much)));
	CHECK(!use(calloc(too_much, 16)));
	CHECK(!use(realloc(use(block), too_much)));
	CHECK(!use(reallocarray(use(block), too_much, 16)));
	CHECK(posix_memalign(&stale, 3, 100) == EINVAL);
	free(use(NULL));
}

static inline __attribute__((always_inline)) void site_inlined(void)
{
	ALLOCATED(malloc(4242), 4242); /* the inlined line */
}

static SITE void around_inlined(void)
{
	site_inlined(); /* the inlining line */
	use(NULL);
}

static void *run_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	site_thread();
	return use(NULL);
}

static SITE void site_peak(void)
{
	void *block = ALLOCATED(malloc(64 * MIB), 64 * MIB);

	book_peak();
	free(block);
	FREED(64 * MIB);
}

static void book_mapping(const char *function, long size)
{
	book(function, MMAP_SPACE, size);
	book(function, MAPPED_SPACE, size);
}

static void book_unmapping(const char *function, long size)
{
	book(function, MAPPED_SPACE, -size);
}

static SITE char *site_mmap(void)
{
	char *area = PRIVATE_MAPPING(100 * PAGE - 5, READ_WRITE);

	CHECK(area != MAP_FAILED);
	CHECK(munmap(area + 10 * PAGE, 5 * PAGE) == 0);
	book_mapping(__func__, 100 * PAGE);
	book_unmapping(__func__, 5 * PAGE);
	CHECK(PRIVATE_MAPPING(too_much, READ_WRITE) == MAP_FAILED);
	CHECK(munmap(area + 1, PAGE) == -1);
	return area;
}

/* Over the hole, and five pages on either side of it. */
static SITE void site_map_fixed(char *area)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	CHECK(mmap(area + 5 * PAGE, 15 * PAGE, READ_WRITE, flags, -1, 0) != MAP_FAILED);
	book_mapping(__func__, 15 * PAGE);
	book_unmapping("site_mmap", 10 * PAGE);
}

static SITE void site_mremap(char *area)
{
	CHECK(mremap(area + 50 * PAGE, 10 * PAGE, 20 * PAGE, 0) == MAP_FAILED);
	CHECK(mremap(area + 50 * PAGE, 10 * PAGE, 30 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
	book_mapping(__func__, 30 * PAGE);
	book_unmapping("site_mmap", 10 * PAGE);
}

/* This moves the break without the allocator's knowledge, so no allocation may follow. */
static SITE void site_brk(void)
{
	long start = (syscall(SYS_brk, 0) + PAGE - 1) / PAGE * PAGE;

	CHECK(syscall(SYS_brk, start + 40 * PAGE) == start + 40 * PAGE);
	CHECK(syscall(SYS_brk, start + 30 * PAGE) == start + 30 * PAGE);
	CHECK(syscall(SYS_brk, start + TOO_MUCH_BRK) == start + 30 * PAGE);
	book_mapping(__func__, 40 * PAGE);
	book_unmapping(__func__, 10 * PAGE);
}

int main(void)
{
	char *area;

	site_malloc();
	site_empty();
	site_calloc();
	site_realloc_null();
	site_aligned_alloc();
	site_memalign();
	site_valloc();
#ifndef NO_PVALLOC
	site_pvalloc();
#endif
	site_large();
	site_posix_memalign();
	site_realloc();
	site_reallocarray();
	site_realloc_zero();
	site_failures();
	around_inlined();
	run_threads(NR_THREADS, run_thread, "worker");
	site_peak();

	area = site_mmap();
	site_map_fixed(area);
	site_mremap(area);
	site_brk();
	print_ledger();
	return 0;
}
