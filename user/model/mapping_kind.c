// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/mapping_kind.h"
#include "base/text.h"

/* As in __GI___libc_malloc and _rjem_malloc. */
static const char *skip_allocator_prefixes(const char *function)
{
	static const char *const prefixes[] = { "GI_", "libc_", "je_", "rjem_", "tc_", "mi_" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++) {
		function += strspn(function, "_");
		if (starts_with(function, prefixes[i]))
			function += strlen(prefixes[i]);
	}
	return function;
}

static bool is_allocator_function(const char *function)
{
	static const char *const names[] = { "malloc",	       "calloc",	  "realloc",
					     "free",	       "memalign",	  "posix_memalign",
					     "aligned_alloc",  "valloc",	  "pvalloc",
					     "mallocx",	       "rallocx",	  "sysmalloc",
					     "malloc_default", "malloc_init_hard" };
	const char *name = skip_allocator_prefixes(function);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return starts_with(name, "tcmalloc::");
}

static bool is_allocator_library(const char *path)
{
	const char *name = base_name(path);

	return starts_with(name, "libjemalloc") || starts_with(name, "libtcmalloc") ||
	       starts_with(name, "libmimalloc");
}

enum mapping_kind mapping_kind_of_caller(const char *object_path, const char *function)
{
	if (is_allocator_function(function) || is_allocator_library(object_path))
		return MAPPED_BY_ALLOCATOR;
	if (strstr(function, "pthread_create"))
		return MAPPED_AS_STACK;
	return MAPPED_DIRECTLY;
}
