/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Files of suppressions: lines of "leak:PATTERN". One that LeakSanitizer reads means what it does
 * there. One that it refuses, for what an editor has left in it, is tidied first.
 */
#ifndef FORMATS_SUPPRESSION_FILE_H
#define FORMATS_SUPPRESSION_FILE_H

#include "formats/input.h"

typedef VEC(char *) pattern_list;

/* Add each pattern to @patterns, as a string to free. */
int suppression_file_read(struct input *input, pattern_list *patterns);

#endif
