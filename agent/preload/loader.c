// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Following the libraries that a program opens and closes. */
#include "preload.h"

#include <dlfcn.h>

static struct {
	void *(*dlopen)(const char *path, int flags);
	int (*dlclose)(void *handle);
} next;

static struct library loader;
static unsigned long long nr_loads_seen;
static bool has_opened, is_followed;

static int take_count(struct dl_phdr_info *info, size_t size __attribute__((unused)), void *count)
{
	*(unsigned long long *)count = info->dlpi_adds;
	return true;
}

/* In any namespace, since the last call. */
static bool has_loaded_more(void)
{
	unsigned long long before = nr_loads_seen;

	dl_iterate_phdr(take_count, &nr_loads_seen);
	return nr_loads_seen != before;
}

void loader_start(void)
{
	(void)NEXT(dlopen);
	(void)NEXT(dlclose);
	find_next("__tls_get_addr", &loader);
	has_loaded_more();
}

void follow_loader(const struct frame *caller)
{
	if (!library_holds(&loader, caller->return_address) || !join())
		return;
	is_followed = true;
	if (has_loaded_more())
		patch_new_code();
}

/* musl's loader gives no such sign. */
void loader_finish(void)
{
	if (has_opened && !is_followed)
		look_for_unpatched_code();
}

mt_out_of_line void prepare_for_deep_binding(void)
{
	static bool is_prepared;

	if (!join() || __atomic_exchange_n(&is_prepared, true, __ATOMIC_ACQ_REL))
		return;
	wrap_standard_entries(&c_library);
	if (allocator.base != c_library.base)
		wrap_standard_entries(&allocator);
}

/* It must end in a jump: the loader takes the search path and the namespace from its caller. */
EXPORT void *dlopen(const char *path, int flags)
{
	has_opened = true;
	if (flags & RTLD_DEEPBIND)
		prepare_for_deep_binding();
	return NEXT(dlopen) ? next.dlopen(path, flags) : NULL;
}

/* Another library may now come to lie at the same addresses. */
EXPORT int dlclose(void *handle)
{
	int result;

	if (!join())
		return NEXT(dlclose)(handle);
	python_begin_unloading();
	result = NEXT(dlclose)(handle);
	if (join())
		forget_code();
	python_end_unloading();
	return result;
}
