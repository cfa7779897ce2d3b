// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/code/mapping_kind.h"
#include "base/event.h"

#include <fnmatch.h>

/* As in __GI___libc_malloc and _rjem_malloc. */
static const char *skip_allocator_prefixes(const char *function)
{
	static const char *const prefixes[] = { "GI_", "libc_", "je_",	    "rjem_",
						"tc_", "mi_",	"scalable_" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(prefixes); i++) {
		function += strspn(function, "_");
		if (starts_with(function, prefixes[i]))
			function += strlen(prefixes[i]);
	}
	return function;
}

/* jemalloc's and mimalloc's, which may have any prefix. */
static bool is_allocator_internal(const char *function)
{
	static const char *const parts[] = { "mallocx",		 "rallocx",   "malloc_default",
					     "malloc_init_hard", "pages_map", "mi_os_alloc",
					     "mi_malloc_generic" };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(function, parts[i]))
			return true;
	return false;
}

static bool is_allocator_function(const char *function)
{
	static const char *const names[] = { "malloc",	      "calloc",	  "realloc",
					     "free",	      "memalign", "posix_memalign",
					     "aligned_alloc", "valloc",	  "pvalloc",
					     "sysmalloc" };
	const char *name = skip_allocator_prefixes(function);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return is_allocator_internal(name) || starts_with(name, "tcmalloc::") ||
	       starts_with(name, "rml::internal::");
}

bool is_allocator_library(const char *path)
{
	const char *name = base_name(path);

	return starts_with(name, "libjemalloc") || starts_with(name, "libtcmalloc") ||
	       starts_with(name, "libmimalloc") || starts_with(name, "libtbbmalloc");
}

enum mapping_kind mapping_kind_of_caller(const char *object_path, const char *function)
{
	if (!strcmp(object_path, PYTHON_CODE_PATH))
		return strcmp(function, PYTHON_ARENA_NAME) ? MAPPED_DIRECTLY : MAPPED_AS_ARENA;
	if (is_allocator_function(function) || is_allocator_library(object_path))
		return MAPPED_BY_ALLOCATOR;
	if (strstr(function, "pthread_create"))
		return MAPPED_AS_STACK;
	return MAPPED_DIRECTLY;
}

const char *collector_in(const char *object_path, const char *function)
{
	static const struct {
		const char *name, *file, *function;
	} runtimes[] = {
		{ "the JVM", "libjvm.so*" },
		{ "the JVM", "libj9*" },
		{ "V8", "libnode.so*", "v8::" },
		{ "V8", "node" },
		{ "V8", "nodejs" },
		{ "Go", NULL, "runtime." },
		{ "Go", NULL, "x_cgo_" },
		{ ".NET", "libcoreclr.so*" },
		{ "Ruby", "libruby*" },
		{ "Erlang", "beam.*" },
		{ "Julia", "libjulia*" },
		{ "Boehm's GC", "libgc.so*" },
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(runtimes); i++)
		if ((runtimes[i].file && !fnmatch(runtimes[i].file, base_name(object_path), 0)) ||
		    (runtimes[i].function && starts_with(function, runtimes[i].function)))
			return runtimes[i].name;
	return NULL;
}
