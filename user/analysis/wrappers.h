/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wrappers of an allocator that no name gives away. */
#ifndef ANALYSIS_WRAPPERS_H
#define ANALYSIS_WRAPPERS_H

#include "model/model.h"

/* Give ROLE_WRAPPER to each short function that allocates other sizes for other callers. */
void mark_wrappers(struct model *model);

#endif
