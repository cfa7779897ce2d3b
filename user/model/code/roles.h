/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whose code a file or a function is, as far as its names tell. */
#ifndef MODEL_CODE_ROLES_H
#define MODEL_CODE_ROLES_H

#include <stdbool.h>

/* From the likeliest to hold the line that a user can change. */
enum role {
	ROLE_OWN,
	ROLE_INSTALLED, /* someone else's program or library */
	ROLE_WRAPPER, /* of an allocator, such as xmalloc() */
	ROLE_RUNTIME, /* a language's standard library, or the loader */
};

enum role role_of_object(const char *path);
enum role role_of_function(const char *name, const char *symbol, const char *file);
/* Whether a function's name is one that a symbol gave. */
bool is_real_name(const char *name);
/* Before 2.34, the files are named for their version, as in libc-2.28.so and ld-2.28.so. */
bool is_glibc(const char *path);
bool is_glibc_loader(const char *path);

#endif
