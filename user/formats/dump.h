/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any FXT file or memtrack artifact, one line a record. */
#ifndef FORMATS_DUMP_H
#define FORMATS_DUMP_H

#include "formats/input.h"

#include <stdio.h>

int dump_fxt(struct input *input, FILE *out, bool json);
int dump_artifact(struct input *input, FILE *out, bool json);

#endif
