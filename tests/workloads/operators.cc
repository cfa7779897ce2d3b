// SPDX-License-Identifier: GPL-2.0-or-later
/* C++'s operators, and whichever allocator's own entry points are there. */
#include "ledger.h"

#include <cstdint>
#include <dlfcn.h>
#include <initializer_list>
#include <new>

static volatile size_t too_much = SIZE_MAX / 2;

static SITE void site_new(void)
{
	const std::align_val_t wide{ 256 };

	operator delete(ALLOCATED(operator new(10), 10));
	operator delete[](ALLOCATED(operator new[](20), 20));
	operator delete(ALLOCATED(operator new(30), 30), 30);
	operator delete(ALLOCATED(operator new(40, std::nothrow), 40), std::nothrow);
	operator delete(ALLOCATED(operator new(256, wide), 256), wide);
	operator delete[](ALLOCATED(operator new[](512, wide, std::nothrow), 512), 512, wide);
	operator delete(ALLOCATED(operator new(3 * MIB), 3 * MIB));
	for (long size : { 10L, 20L, 30L, 40L, 256L, 512L, 3 * MIB })
		FREED(size);
	ALLOCATED(operator new(1000), 1000);
}

static SITE void site_bad_alloc(void)
{
	int caught = 0;

	for (int i = 0; i < 20; i++) {
		try {
			use(i % 2 ? operator new(too_much) : operator new[](too_much));
		} catch (const std::bad_alloc &) {
			caught++;
		}
		ALLOCATED(operator new(7), 7);
	}
	CHECK(caught == 20);
}

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	CHECK(function);
	return function;
}

/* All the arguments of the allocators' own functions are words, so one type serves for all. */
#define CALL(name, ...) use(((void *(*)(...))find(library, name))(__VA_ARGS__))

/* jemalloc's flags hold the alignment's logarithm. */
#define MALLOCX_ALIGN_64 6

/*
 * Each of the three sites below resizes a block from 100 bytes to 5,000 and
 * frees it, allocates and frees 64 bytes, and keeps 77.
 */
static void book_own_calls(const char *function)
{
	for (long size : { 100, 5000, 64 }) {
		book_allocation(function, size);
		book_release(function, size);
	}
	book_allocation(function, 77);
}

static SITE void site_jemalloc(void *library)
{
	void *block = CALL("mallocx", 100L, 0);

	block = CALL("rallocx", block, 5000L, 0);
	CALL("sdallocx", block, 5000L, 0);
	block = CALL("mallocx", 64L, MALLOCX_ALIGN_64);
	CALL("dallocx", block, 0);
	CALL("mallocx", 77L, 0);
	book_own_calls(__func__);
}

static SITE void site_tcmalloc(void *library)
{
	void *block = CALL("tc_malloc", 100L);

	block = CALL("tc_realloc", block, 5000L);
	CALL("tc_free_sized", block, 5000L);
	block = CALL("tc_new", 64L);
	CALL("tc_delete", block);
	CALL("tc_memalign", 64L, 77L);
	book_own_calls(__func__);
}

static SITE void site_mimalloc(void *library)
{
	void *block = CALL("mi_zalloc", 100L);
	void *heap;

	block = CALL("mi_realloc", block, 5000L);
	CALL("mi_free_size", block, 5000L);
	heap = CALL("mi_heap_new");
	block = CALL("mi_heap_malloc", heap, 64L);
	CALL("mi_free", block);
	CALL("mi_malloc_aligned", 77L, 64L);
	book_own_calls(__func__);
}

static void call_own_functions(const char *family, void *library)
{
	if (strcmp(family, "jemalloc") == 0)
		site_jemalloc(library);
	else if (strcmp(family, "tcmalloc") == 0)
		site_tcmalloc(library);
	else if (strcmp(family, "mimalloc") == 0)
		site_mimalloc(library);
	else
		CHECK(strcmp(family, "none") == 0);
}

/* usage: operators FAMILY [LIBRARY] */
int main(int argc, char **argv)
{
	CHECK(argc > 1);
	site_new();
	/* Debian builds mimalloc as C, and that aborts where others throw. */
	if (argc > 2 || strcmp(argv[1], "mimalloc") != 0)
		site_bad_alloc();
	call_own_functions(argv[1], argc > 2 ? dlopen(argv[2], RTLD_NOW) : RTLD_DEFAULT);
	print_ledger();
}
