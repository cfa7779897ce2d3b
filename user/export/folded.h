/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One sample type as folded stacks, the input of flame graph tools. */
#ifndef EXPORT_FOLDED_H
#define EXPORT_FOLDED_H

#include "model/measures.h"

void folded_write(const struct model *model, enum measure measure, FILE *out);

#endif
