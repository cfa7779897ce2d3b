// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Even a static glibc loads shared libraries, to look up users and to convert text. Those of
 * another system's glibc can crash it. So in the static reader, this stands for every way to load one.
 */
#include <stddef.h>

void *no_library(void);

__attribute__((used)) void *no_library(void)
{
	return NULL;
}
