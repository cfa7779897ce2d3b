// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A leak through each allocator function and from each kind of C++ function. Every size is another
 * power of two, so that a total says which leaks it holds.
 */
#include "workload.h"

#include <malloc.h>
#include <new>

extern "C" void shop_open(long size);

#define ALIGNMENT 64

static long last_size = ALIGNMENT / 2;

static long next_size(void)
{
	last_size *= 2;
	return last_size;
}

/* A string that takes next_size() bytes to copy. */
static const char *next_string(void)
{
	static char letters[4 * KIB];
	long size = next_size();

	CHECK(size <= COUNT_OF(letters));
	memset(letters, 'x', size - 1);
	return (const char *)use(letters);
}

extern "C" SITE void copy_strings(void)
{
	char *printed;

	use(strdup(next_string()));
	use(strndup(next_string(), MIB));
	CHECK(asprintf(&printed, "%s", next_string()) > 0);
}

extern "C" SITE void call_each_function(void)
{
	void *block;

	use(calloc(1, next_size()));
	use(realloc(use(NULL), next_size()));
	use(reallocarray(use(NULL), 1, next_size()));
	use(aligned_alloc(ALIGNMENT, next_size()));
	use(memalign(ALIGNMENT, next_size()));
	CHECK(posix_memalign(&block, ALIGNMENT, next_size()) == 0);
}

extern "C" SITE void call_through_pointers(void)
{
	void *(*volatile zeroed)(size_t, size_t) = calloc;
	void *(*volatile plain_new)(size_t) = operator new;

	use(zeroed(1, next_size()));
	use(plain_new(next_size()));
}

struct Registry {
	SITE void add(int size)
	{
		use(new char[size]);
	}

	SITE void add_carefully(void)
	{
		use(operator new(next_size(), std::nothrow));
		use(operator new[](next_size(), std::align_val_t{ ALIGNMENT }));
	}
};

template <class Item> struct Box {
	static SITE void fill(void)
	{
		use(malloc(next_size()));
	}
};

namespace
{
SITE void hidden(void)
{
	use(malloc(next_size()));
}
} // namespace

static SITE void tick_tick(void)
{
	use(malloc(next_size()));
}

static void *leak(void *)
{
	copy_strings();
	call_each_function();
	call_through_pointers();
	Registry().add((int)next_size());
	Registry().add_carefully();
	Box<int>::fill();
	hidden();
	tick_tick();
	shop_open(next_size());
	return NULL;
}

/* LeakSanitizer searches the stacks of living threads, where a pointer may linger. */
int main(void)
{
	run_threads(1, leak, NULL);
	return 0;
}
