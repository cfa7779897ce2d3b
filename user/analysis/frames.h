/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which frames of a stack are the program's own. */
#ifndef ANALYSIS_FRAMES_H
#define ANALYSIS_FRAMES_H

#include "model/catalog.h"

/* The C or C++ library, or the loader. */
bool is_runtime_object(const struct object *object);
/* Whether a function's name is one that a symbol gave. */
bool is_real_name(const char *name);
/* The index of the frame to name a site by: the program's own, and no allocator's wrapper. */
size_t naming_frame(const frame_list *frames);
/* Drop the libraries' inner workings from the top, and what lies below main(). */
void shorten_frames(frame_list *frames);

#endif
