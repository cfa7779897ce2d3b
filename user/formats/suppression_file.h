/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files of suppressions: lines of "leak:PATTERN", as LeakSanitizer reads them. */
#ifndef FORMATS_SUPPRESSION_FILE_H
#define FORMATS_SUPPRESSION_FILE_H

#include "formats/input.h"

typedef VEC(char *) glob_list;

/* Add each pattern to @globs, as a string to free in the syntax of fnmatch(). */
int suppression_file_read(struct input *input, glob_list *globs);

#endif
