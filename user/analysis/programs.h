/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of the programs in a trace it is about. */
#ifndef ANALYSIS_PROGRAMS_H
#define ANALYSIS_PROGRAMS_H

#include "model/model.h"

/* The id of its object, or 0 if no stack passes through a program. */
u32 main_program(const struct model *model);

#endif
