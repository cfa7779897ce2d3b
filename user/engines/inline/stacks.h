/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the stacks of a stopped process say of where its threads will go on. */
#ifndef ENGINES_INLINE_STACKS_H
#define ENGINES_INLINE_STACKS_H

#include "engines/inline/tracee.h"

struct stack_survey {
	VEC(struct interruption) interruptions; /* the caller frees them; some may be long over */
	bool is_busy, is_calling; /* some thread has a frame with that mark */
};

struct stack_survey survey_stacks(const struct tracee *tracee);

#endif
