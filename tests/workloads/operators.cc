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

	operator delete(GOT(operator new(10), 10));
	operator delete[](GOT(operator new[](20), 20));
	operator delete(GOT(operator new(30), 30), 30);
	operator delete(GOT(operator new(40, std::nothrow), 40), std::nothrow);
	operator delete(GOT(operator new(256, wide), 256), wide);
	operator delete[](GOT(operator new[](512, wide, std::nothrow), 512), 512, wide);
	operator delete(GOT(operator new(3 << 20), 3 << 20));
	for (long size : { 10, 20, 30, 40, 256, 512, 3 << 20 })
		GAVE(size);
	GOT(operator new(1000), 1000);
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
		GOT(operator new(7), 7);
	}
	CHECK(caught == 20);
}

static void *find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	CHECK(function);
	return function;
}

/* All their arguments are words. */
#define call(library, name, ...) use(((void *(*)(...))find(library, name))(__VA_ARGS__))

static void booked(long size, bool freed)
{
	book_block("site_own", &size, size);
	if (freed)
		book_release("site_own", size);
}

static SITE void site_own(void *in, const char *family)
{
	if (!strcmp(family, "jemalloc")) {
		void *block = call(in, "rallocx", call(in, "mallocx", 100L, 0), 5000L, 0);

		call(in, "sdallocx", block, 5000L, 0);
		call(in, "dallocx", call(in, "mallocx", 64L, 6), 0);
		call(in, "mallocx", 77L, 0);
	} else if (!strcmp(family, "tcmalloc")) {
		call(in, "tc_free_sized",
		     call(in, "tc_realloc", call(in, "tc_malloc", 100L), 5000L), 5000L);
		call(in, "tc_delete", call(in, "tc_new", 64L));
		call(in, "tc_memalign", 64L, 77L);
	} else if (!strcmp(family, "mimalloc")) {
		call(in, "mi_free_size", call(in, "mi_realloc", call(in, "mi_zalloc", 100L), 5000L),
		     5000L);
		call(in, "mi_free", call(in, "mi_heap_malloc", call(in, "mi_heap_new"), 64L));
		call(in, "mi_malloc_aligned", 77L, 64L);
	} else {
		return;
	}
	for (long size : { 100, 5000, 64, 77 })
		booked(size, size != 77);
}

/* usage: operators FAMILY [LIBRARY] */
int main(int argc, char **argv)
{
	CHECK(argc > 1);
	site_new();
	/* Debian builds mimalloc as C, and that aborts where others throw. */
	if (argc > 2 || strcmp(argv[1], "mimalloc") != 0)
		site_bad_alloc();
	site_own(argc > 2 ? dlopen(argv[2], RTLD_NOW) : RTLD_DEFAULT, argv[1]);
	print_ledger();
}
