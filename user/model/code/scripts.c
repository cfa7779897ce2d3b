// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/code/scripts.h"
#include "base/text.h"

#include <fnmatch.h>

#define FROZEN_PREFIX "<frozen "

/* clang-format off */
static const char *const package_folders[] = {
	"/site-packages/", "/dist-packages/", "/node_modules/", NULL,
};

static const char *const standard_folders[] = { "/lib/python3", "/lib64/python3", NULL };

/* Java's own classes, and Node's own modules. */
static const char *const platform_prefixes[] = {
	"java.", "javax.", "jdk.", "sun.", "com.sun.", "scala.", "kotlin.", "node:", NULL,
};

/* V8's own generated code. */
static const char *const stub_prefixes[] = {
	"Builtin:", "BytecodeHandler:", "Handler:", "RegExp", "Stub:", NULL,
};
/* clang-format on */

/* What follows the last of any of @folders in @path, or NULL. */
static const char *after_last(const char *path, const char *const *folders)
{
	const char *found, *rest = NULL;

	for (; *folders; folders++)
		while ((found = strstr(rest ? rest - 1 : path, *folders)))
			rest = found + strlen(*folders);
	return rest;
}

const char *path_in_packages(const char *path)
{
	return after_last(path, package_folders);
}

const char *path_in_library(const char *path)
{
	const char *version = after_last(path, standard_folders);
	const char *slash = version ? strchr(version, '/') : NULL;

	return path_in_packages(path) ?: slash ? slash + 1 : NULL;
}

char *library_of(const char *path)
{
	const char *name = path_in_library(path);

	if (starts_with(path, FROZEN_PREFIX))
		name = path + strlen(FROZEN_PREFIX);
	else if (name && starts_with(name, "lib-dynload/"))
		name = base_name(name);
	return name ? must(strndup(name, strcspn(name, "/.>"))) : NULL;
}

bool is_import_machinery(const char *file)
{
	return starts_with(file, FROZEN_PREFIX "importlib._bootstrap") ||
	       strstr(file, "/importlib/_bootstrap");
}

/* What pip writes into bin for a package's command only calls that package. */
static bool is_launcher(const char *name, const char *file)
{
	return !strcmp(name, PYTHON_MODULE_NAME) && !fnmatch("*/bin/*", file, 0) &&
	       !strchr(base_name(file), '.');
}

/* dataclasses and namedtuple make methods from text, as python -c makes a program. */
static bool is_made_method(const char *name, const char *file)
{
	return !strcmp(file, "<string>") && (starts_with(name, "__") || !strcmp(name, "<lambda>"));
}

enum role role_of_python(const char *name, const char *file)
{
	if (!is_real_name(name) || is_import_machinery(file) || is_made_method(name, file))
		return ROLE_RUNTIME;
	if (path_in_library(file) || starts_with(file, FROZEN_PREFIX) || is_launcher(name, file))
		return ROLE_INSTALLED;
	/* Before 1.25, numpy's functions have wrappers from "<__array_function__ internals>". */
	return fnmatch("<* *>", file, 0) ? ROLE_OWN : ROLE_INSTALLED;
}

enum role role_of_generated(const char *name, const char *file)
{
	if (!is_real_name(name) || starts_with_any(name, stub_prefixes))
		return ROLE_RUNTIME;
	if (starts_with_any(*file ? file : name, platform_prefixes) || path_in_packages(file))
		return ROLE_INSTALLED;
	return ROLE_OWN;
}

bool is_interpreter(const char *path)
{
	const char *name = base_name(path);

	return !fnmatch("libpython[23]*", name, 0) || !fnmatch("python[23]*", name, 0) ||
	       !strcmp(name, "python");
}

char *libraries_beside(const char *interpreter)
{
	int length = (int)(base_name(interpreter) - interpreter) - (int)strlen("bin/");

	if (length <= 0 || (!starts_with(interpreter + length - 1, "/bin/") &&
			    !starts_with(interpreter + length - 1, "/lib/")))
		return NULL;
	return format("%.*slib/", length, interpreter);
}

const char *flags_for_script_names(const char *path)
{
	const char *name = base_name(path);

	if (!strcmp(name, "libjvm.so"))
		return "-XX:+PreserveFramePointer -Xcomp -XX:TieredStopAtLevel=1 -XX:-Inline -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
	if (starts_with(name, "libnode.so") || !strcmp(name, "node") || !strcmp(name, "nodejs"))
		return "--perf-basic-prof --interpreted-frames-native-stack";
	return NULL;
}

bool runs_scripts(const char *path)
{
	return is_interpreter(path) || flags_for_script_names(path);
}
