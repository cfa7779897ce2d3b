// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Even a static glibc loads shared libraries, to look up users and to convert text. A name
 * service's may crash it, and so may any library of another glibc. In the static reader, the
 * linker puts these functions in place of those that load them.
 */
#include "base/util.h"

#include <gnu/libc-version.h>
#include <stdio.h>

#define WRAPPER(name) __asm__("__wrap_" name) __attribute__((used))
#ifdef __x86_64__
#define LOADER "/lib64/ld-linux-x86-64.so.2"
#else
#define LOADER "/lib/ld-linux-aarch64.so.1"
#endif

void *open_nothing(void) WRAPPER("dlopen");
void *open_converter(const char *path, int mode) WRAPPER("__libc_dlopen_mode");
void *open_library(const char *path, int mode) __asm__("__real___libc_dlopen_mode");

void *open_nothing(void)
{
	return NULL;
}

/* The loader holds the text of its --version. */
static bool system_has_our_glibc(void)
{
	autofree char *wanted = format("release version %s.", gnu_get_libc_version());
	FILE *loader = fopen(LOADER, "re");
	autofree char *text = NULL;
	bool found = false;
	size_t size = 0;

	if (!loader)
		return false;
	while (!found && getdelim(&text, &size, '\0', loader) > 0)
		found = strstr(text, wanted);
	fclose(loader);
	return found;
}

void *open_converter(const char *path, int mode)
{
	return strstr(path, "/gconv/") && system_has_our_glibc() ? open_library(path, mode) : NULL;
}
