// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/code/roles.h"
#include "base/event.h"
#include "model/code/mapping_kind.h"
#include "model/code/scripts.h"

#include <ctype.h>

/* clang-format off */
static const char *const runtime_libraries[] = {
	"libc.so", "libc-2.", "libm.so", "libm-2.", "ld-linux", "ld-musl", "ld-2.", "libpthread", "libdl",
	"libstdc++", "libc++", "libgcc_s", "libstd-", "libmemtrace", "[vdso]",
	"libgfortran", "libquadmath", "libifcore", "libflang", "libgomp", "libomp", "libiomp",
	"libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc", NULL,
};

/* A cluster has its own builds of these, with lines, outside /usr. */
static const char *const cluster_libraries[] = {
	"libmpi", "libopen-pal", "libopen-rte", "libpmix", "mca_", "libucp", "libucs", "libuct",
	"libfabric", "libhwloc", "libopenblas", "libblas", "liblapack", "libmkl", "libfftw",
	"libhdf5", "libnetcdf", NULL,
};

/* A JDK may lie anywhere. */
static const char *const jdk_files[] = { "libjava.so", "libjli.so", "libzip.so", "libnio.so", NULL };

static const char *const system_folders[] = {
	"/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/nix/store/", NULL,
};

/* The standard libraries of C++ and Rust are largely compiled into the program. */
static const char *const runtime_sources[] = {
	"/include/c++/", "/libstdc++-v3/", "/libgfortran/", "/libgomp/", "/sysdeps/",
	"/rustc/", "/rust/deps/", "/usr/src/rustc", "/rustlib/src/", "/hashbrown-", NULL,
};

static const char *const library_sources[] = {
	"/usr/include/", "/usr/local/include/", "/boost/", "/Eigen/src/", "/absl/",
	"cargo/registry/", "/.cargo/git/", NULL,
};

/* A template's name begins with its return type, but its symbol with its namespace. */
static const char *const runtime_symbols[] = {
	"_ZSt", "_ZNSt", "_ZNKSt", "_ZZNSt", "_ZNSa", "_ZNSs", "_ZN9__gnu_cxx", NULL,
};

static const char *const runtime_names[] = {
	"std::", "__gnu_cxx::", "hashbrown::", "__rust", "__rdl_", "_gfortran", "GOMP_", "gomp_",
	"__kmp", "__libc_", "_IO_", "_dl_", "__cxa_", "start_thread", "[", NULL,
};

static const char *const rust_names[] = { "alloc::", "core::", NULL };
static const char *const rust_traits[] = { " as alloc::", NULL };
static const char *const library_names[] = { "boost::", "Eigen::", "absl::", NULL };

/* In lower case. A wrapper's name has one of the first, or ends in one of the second. */
static const char *const wrapper_words[] = {
	"malloc", "calloc", "realloc", "zalloc", "memalign", "strdup", "strndup", "memdup",
	"asprintf", "operator new", "alloc_or_", "obstack_", NULL,
};

static const char *const wrapper_endings[] = { "alloc", "alloc0", "_allocatable", NULL };
/* clang-format on */

static bool contains(const char *text, const char *part)
{
	return strstr(text, part) != NULL;
}

static bool any_of(bool (*matches)(const char *, const char *), const char *text,
		   const char *const *patterns)
{
	for (; *patterns; patterns++)
		if (matches(text, *patterns))
			return true;
	return false;
}

enum role role_of_object(const char *path)
{
	if (starts_with(path, KERNEL_NAME))
		return strstr(path, OUT_OF_TREE_MARK) ? ROLE_OWN : ROLE_INSTALLED;
	if (starts_with_any(base_name(path), runtime_libraries))
		return ROLE_RUNTIME;
	if (starts_with_any(base_name(path), cluster_libraries) ||
	    starts_with_any(base_name(path), jdk_files) || starts_with_any(path, system_folders) ||
	    path_in_library(path) || is_interpreter(path) || collector_in(path, ""))
		return ROLE_INSTALLED;
	return ROLE_OWN;
}

/* For code without debug information. C++ programs have namespaces named core, too. */
static bool is_runtime_name(const char *name, const char *symbol)
{
	const char *path = name + strspn(name, "<&");
	bool has_parameters = strchr(name, '(');

	if (starts_with_any(symbol, runtime_symbols) || starts_with_any(path, runtime_names))
		return true;
	if (!has_parameters && starts_with_any(path, rust_names))
		return true;
	return any_of(contains, name, rust_traits) || !strcmp(name, "_start");
}

/* In lower case, without scope, template arguments, parameters, or a suffix such as .part.0. */
static char *bare_name(const char *function)
{
	char *name = must(strndup(function, strcspn(function, "<(.")));
	const char *scope_end = strrchr(name, ':');
	const char *from = scope_end ? scope_end + 1 : name;
	char *to = name;

	for (; *from; from++, to++)
		*to = (char)tolower((u8)*from);
	*to = '\0';
	return name;
}

static bool is_wrapper(const char *function)
{
	autofree char *name = bare_name(function);

	if (contains(function, "+0x"))
		return false;
	/* As in an allocator class. In Fortran, allocate is a statement and no function. */
	if (!strcmp(name, "allocate"))
		return true;
	return any_of(contains, name, wrapper_words) || any_of(ends_with, name, wrapper_endings);
}

enum role role_of_function(const char *name, const char *symbol, const char *file)
{
	if (*file ? any_of(contains, file, runtime_sources) : is_runtime_name(name, symbol))
		return ROLE_RUNTIME;
	if (is_wrapper(name))
		return ROLE_WRAPPER;
	if (any_of(contains, file, library_sources) || starts_with_any(name, library_names))
		return ROLE_INSTALLED;
	return ROLE_OWN;
}

/* Code without a symbol is called OBJECT+0xOFFSET, and a marker's name is in brackets. */
bool is_real_name(const char *name)
{
	return *name != '[' && !strstr(name, "+0x");
}

bool is_glibc(const char *path)
{
	const char *name = base_name(path);

	return starts_with(name, "libc.so") || starts_with(name, "libc-2.");
}

bool is_glibc_loader(const char *path)
{
	const char *name = base_name(path);

	return starts_with(name, "ld-linux") || starts_with(name, "ld-2.");
}
