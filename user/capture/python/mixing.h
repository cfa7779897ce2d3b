/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Putting Python's frames in the place of the interpreter's own. */
#ifndef CAPTURE_PYTHON_MIXING_H
#define CAPTURE_PYTHON_MIXING_H

#include "capture/code.h"

/* @event is a python_stack record, and @stack the native one that it names. Returns whether it could. */
bool mix_python_frames(struct code_maps *maps, const struct mt_event *event,
		       struct located_stack *stack);
/* That leaves the interpreter's frames at the top of @stack. This drops them, if it is mixed. */
void drop_inner_machinery(const struct code_maps *maps, struct located_stack *stack);
/* This puts an arena's marker in their place, if there are any. */
void mark_python_arena(struct code_maps *maps, struct located_stack *stack);

/* Whether it is the call by which pymalloc takes memory for small objects, if Python made it. */
bool has_shape_of_arena(const struct mt_event *event);

#endif
