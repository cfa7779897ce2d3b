/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any FXT file, one line a record. */
#ifndef VIEWS_DUMP_H
#define VIEWS_DUMP_H

#include "formats/input.h"

#include <stdio.h>

int dump_fxt(struct input *input, FILE *out, bool json);

#endif
