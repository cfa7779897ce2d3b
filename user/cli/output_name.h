/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The patterns in the name of a recording, which give each rank of a job a file of its own. */
#ifndef CLI_OUTPUT_NAME_H
#define CLI_OUTPUT_NAME_H

#include "base/util.h"

/* Fill in %p, %h, %r, %q{VAR} and %%. Returns a string to free. */
char *expand_output_name(const char *pattern, u32 pid);

#endif
