// SPDX-License-Identifier: GPL-2.0-or-later
/* Every allocator entry point and mapping call, with totals known to the byte. */
#include "ledger.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PAGE 4096L
#define NR_THREADS 4

static volatile size_t too_much = SIZE_MAX / 2;

/* Allocates and frees @count blocks, but for every tenth. */
#define DEFINE_SITE(name, count, size, call)           \
	static SITE void name(void)                    \
	{                                              \
		for (int i = 0; i < (count); i++) {    \
			void *block = GOT(call, size); \
			if (i % 10) {                  \
				free(block);           \
				GAVE(size);            \
			}                              \
		}                                      \
	}

DEFINE_SITE(site_malloc, 100, 100L + i, malloc(100 + i))
DEFINE_SITE(site_empty, 11, 0, malloc(0)) /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
DEFINE_SITE(site_calloc, 50, 7L * 24, calloc(7, 24))
DEFINE_SITE(site_realloc_null, 30, 333, realloc(use(NULL), 333))
DEFINE_SITE(site_aligned_alloc, 20, 512, aligned_alloc(256, 512))
DEFINE_SITE(site_memalign, 21, 700, memalign(i % 2 ? 8 : 128, 700))
DEFINE_SITE(site_valloc, 12, 5000, valloc(5000))
DEFINE_SITE(site_large, 3, 3L << 20, malloc(3 << 20))
DEFINE_SITE(site_thread, scaled(1000), 48, malloc(48))
#ifndef NO_PVALLOC
DEFINE_SITE(site_pvalloc, 13, 6000, pvalloc(6000))
#endif

static SITE void site_posix_memalign(void)
{
	void *block;

	for (int i = 0; i < 20; i++) {
		CHECK(posix_memalign(&block, i % 2 ? 16 : 4096, 900) == 0);
		GOT(block, 900);
	}
	free(block);
	GAVE(900);
}

static SITE void site_realloc(void)
{
	long size = 16;
	void *block = GOT(malloc(size), size);

	for (; size < 1 << 20; size *= 2) {
		block = GOT(realloc(block, 2 * size), 2 * size);
		GAVE(size);
	}
	GOT(realloc(block, 1000), 1000);
	GAVE(size);
}

static SITE void site_reallocarray(void)
{
	void *block = GOT(reallocarray(NULL, 10, 12), 120);

	GOT(reallocarray(block, 1000, 12), 12000);
	GAVE(120);
}

/* Some allocators answer with a block of no bytes. */
static SITE void site_realloc_zero(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI) */
	void *block = use(realloc(GOT(malloc(77), 77), 0));

	GAVE(77);
	if (block)
		GOT(block, 0);
}

static SITE void site_failures(void)
{
	void *block = GOT(malloc(55), 55), *stale = block;

	CHECK(!use(malloc(too_much)));
	CHECK(!use(calloc(too_much, 16)));
	CHECK(!use(realloc(use(block), too_much)));
	CHECK(!use(reallocarray(use(block), too_much, 16)));
	CHECK(posix_memalign(&stale, 3, 100) == EINVAL);
	free(use(NULL));
}

static inline __attribute__((always_inline)) void site_inlined(void)
{
	GOT(malloc(4242), 4242); /* the inlined line */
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

static void run_threads(void)
{
	pthread_t threads[NR_THREADS];

	for (int i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, run_thread, "worker"));
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
}

static SITE void site_peak(void)
{
	void *block = GOT(malloc(64 << 20), 64 << 20);

	book_peak();
	free(block);
	GAVE(64 << 20);
}

#define MAP(at, size, flags) \
	mmap(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0)
#define MAPPED(size) (book(__func__, MMAP_SPACE, size), book(__func__, MAPPED_SPACE, size))
#define UNMAPPED(function, size) book(function, MAPPED_SPACE, -(size))

static SITE char *site_mmap(void)
{
	char *area = MAP(NULL, 100 * PAGE - 5, 0);

	CHECK(area != MAP_FAILED && !munmap(area + 10 * PAGE, 5 * PAGE));
	MAPPED(100 * PAGE);
	UNMAPPED(__func__, 5 * PAGE);
	CHECK(MAP(NULL, too_much, 0) == MAP_FAILED && munmap(area + 1, PAGE));
	return area;
}

/* Over the hole, and five pages on either side of it. */
static SITE void site_map_fixed(char *area)
{
	CHECK(MAP(area + 5 * PAGE, 15 * PAGE, MAP_FIXED) != MAP_FAILED);
	MAPPED(15 * PAGE);
	UNMAPPED("site_mmap", 10 * PAGE);
}

static SITE void site_mremap(char *area)
{
	CHECK(mremap(area + 50 * PAGE, 10 * PAGE, 20 * PAGE, 0) == MAP_FAILED);
	CHECK(mremap(area + 50 * PAGE, 10 * PAGE, 30 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
	MAPPED(30 * PAGE);
	UNMAPPED("site_mmap", 10 * PAGE);
}

/* Last, and behind the allocator's back. */
static SITE void site_brk(void)
{
	long start = (syscall(SYS_brk, 0) + PAGE - 1) / PAGE * PAGE;

	CHECK(syscall(SYS_brk, start + 40 * PAGE) == start + 40 * PAGE);
	CHECK(syscall(SYS_brk, start + 30 * PAGE) == start + 30 * PAGE);
	CHECK(syscall(SYS_brk, start + (1L << 46)) == start + 30 * PAGE);
	MAPPED(40 * PAGE);
	UNMAPPED(__func__, 10 * PAGE);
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
	run_threads();
	site_peak();

	area = site_mmap();
	site_map_fixed(area);
	site_mremap(area);
	site_brk();
	print_ledger();
	return 0;
}
