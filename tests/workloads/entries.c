// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: entries MODE: ways into an allocator other than a plain call of the C library's. */
#include "ledger.h"

#include <dlfcn.h>
#include <malloc.h>
#include <mcheck.h>
#include <ucontext.h>

#define ROUNDS 50
#define FIBER_BYTES (4 * KIB)

typedef void *(*any_function)(long, ...);

static any_function find(void *library, const char *name)
{
	void *function = dlsym(library, name);

	CHECK(function);
	return function;
}

static void *library;

/* All the arguments of these functions are words, so one type serves for all. */
#define CALL(name, first, ...) use(find(library, name)((long)(first), ##__VA_ARGS__))

static void open_library(const char *name, int flags)
{
	library = dlopen(name, RTLD_NOW | flags);
	CHECK(library);
}

static SITE void site_plain(void)
{
	void *block;

	for (int i = 0; i < ROUNDS; i++) {
		block = ALLOCATED(calloc(5, 5), 25);
		free(ALLOCATED(realloc(block, 600), 600));
		FREED(25);
		FREED(600);
		block = ALLOCATED(malloc(1001), 1001);
	}
}

static void checked(void)
{
	mtrace();
	site_plain();
	print_fact("usable", (long)malloc_usable_size(use(malloc(1001))));
}

static SITE void site_tbb(void)
{
	void *block;

	open_library("libtbbmalloc.so.2", 0);
	block = ALLOCATED(CALL("scalable_malloc", 100), 100);
	block = ALLOCATED(CALL("scalable_realloc", block, 5000L), 5000);
	CALL("scalable_free", block);
	CALL("scalable_aligned_free", ALLOCATED(CALL("scalable_aligned_malloc", 300, 64L), 300));
	ALLOCATED(CALL("scalable_calloc", 7, 11L), 77);
	FREED(100);
	FREED(5000);
	FREED(300);
}

static SITE void site_strings(void)
{
	char buffer[4 * KIB];

	CALL("mi_free", ALLOCATED(CALL("mi_strdup", "four"), 5));
	FREED(5);
	ALLOCATED(CALL("mi_strndup", "a longer text", 8L), 9);
	CHECK(CALL("mi_realpath", "/", buffer) == buffer);
}

static SITE void site_separate_heaps(void)
{
	void *destroyed = CALL("mi_heap_new", 0), *deleted = CALL("mi_heap_new", 0), *usual;

	for (int i = 0; i < ROUNDS; i++) {
		ALLOCATED(CALL("mi_heap_malloc", destroyed, 1000L), 1000);
		FREED(1000);
	}
	CALL("mi_free", ALLOCATED(CALL("mi_heap_strdup", destroyed, "one"), 4));
	FREED(4);
	ALLOCATED(CALL("mi_heap_zalloc", deleted, 70L), 70);
	usual = CALL("mi_heap_set_default", destroyed);
	ALLOCATED(CALL("mi_malloc", 200), 200);
	FREED(200);
	CALL("mi_heap_set_default", usual);
	ALLOCATED(CALL("mi_malloc", 30), 30);
	CALL("mi_heap_destroy", destroyed);
	CALL("mi_heap_delete", deleted);
}

static void mimalloc(void)
{
	open_library("libmimalloc.so.2", 0);
	site_strings();
	site_separate_heaps();
}

/* The plug-in has its own allocator, if it is built with one, and in any case its own binding. */
static void use_plugin(void)
{
	CALL("plugin_keeps", 50000);
	book_allocation("plugin_keeps", 50000);
	CALL("plugin_frees", CALL("plugin_gives", 300));
	book_allocation("plugin_gives", 300);
	book_release("plugin_gives", 300);
}

static SITE void site_deep_binding(void)
{
	open_library("libkeeper.so", RTLD_DEEPBIND);
	use_plugin();
	/* Behind another allocator, the plug-in's free() is not that of the program's malloc(). */
	if (dlsym(RTLD_DEFAULT, "mallocx"))
		return;
	CALL("plugin_frees", ALLOCATED(malloc(70000), 70000));
	FREED(70000);
}

static void new_namespace(void)
{
	library = dlmopen(LM_ID_NEWLM, "libkeeper.so", RTLD_NOW);
	CHECK(library);
	use_plugin();
}

static void private_jemalloc(void)
{
	open_library("libkeeper-jemalloc.so", 0);
	use_plugin();
}

/* The first attempt maps the plug-in, and unmaps it for want of a symbol. */
static void second_attempt(void)
{
	open_library("libcounting_malloc.so", 0);
	CHECK(!dlopen("libkeeper-needy.so", RTLD_NOW));
	open_library("libcounting_malloc.so", RTLD_GLOBAL);
	open_library("libkeeper-needy.so", 0);
	use_plugin();
}

static ucontext_t main_context, fiber;
static any_function keeps;

static void in_fiber(void)
{
	keeps(100);
}

/* The fiber's first call is from code that no stack has shown yet. */
static void small_stack(void)
{
	char *area = PRIVATE_MAPPING(FIBER_BYTES + 2 * PAGE, PROT_NONE);

	open_library("libkeeper.so", 0);
	keeps = find(library, "plugin_keeps");
	CHECK(mprotect(area + PAGE, FIBER_BYTES, READ_WRITE) == 0);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = area + PAGE, .ss_size = FIBER_BYTES };
	fiber.uc_link = &main_context;
	makecontext(&fiber, in_fiber, 0);
	swapcontext(&main_context, &fiber);
	book_allocation("plugin_keeps", 100);
}

static char large_stack[128 * KIB];
static ucontext_t resumer;
static pthread_barrier_t has_yielded;

static void yield(void)
{
	swapcontext(&fiber, &main_context);
}

static SITE void site_moved(void)
{
	*(void (**)(void))find(RTLD_DEFAULT, "toy_hook") = yield;
	ALLOCATED(malloc(555), 555);
	setcontext(&resumer);
}

static void *resume(void *unused)
{
	pthread_barrier_wait(&has_yielded);
	swapcontext(&resumer, &fiber);
	return unused;
}

/* toy_malloc yields within a call, and a thread that has never allocated resumes that. */
static void moved_call(void)
{
	pthread_t thread;

	pthread_barrier_init(&has_yielded, NULL, 2);
	CHECK(pthread_create(&thread, NULL, resume, NULL) == 0);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = large_stack, .ss_size = sizeof(large_stack) };
	makecontext(&fiber, site_moved, 0);
	swapcontext(&main_context, &fiber);
	pthread_barrier_wait(&has_yielded);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "plain", site_plain },
		{ "checked", checked },
		{ "tbb", site_tbb },
		{ "mimalloc", mimalloc },
		{ "deep_binding", site_deep_binding },
		{ "new_namespace", new_namespace },
		{ "private_jemalloc", private_jemalloc },
		{ "second_attempt", second_attempt },
		{ "small_stack", small_stack },
		{ "moved_call", moved_call },
		{},
	};

	return run_mode(modes, argc, argv);
}
