/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stacks, shortened for people. */
#ifndef REPORT_STACK_TEXT_H
#define REPORT_STACK_TEXT_H

#include "model/catalog.h"

/* The C or C++ library, or the loader. */
bool is_runtime_object(const struct object *object);
/* The one frame to name a site by: the program's own, with a name, and no allocator's wrapper. */
size_t telling_frame(const frame_list *frames);
/* Drop the libraries' inner workings from the top, and what lies below main(). */
void shorten_frames(frame_list *frames);

/* These return strings to free. */
char *short_name(const char *function); /* without template arguments and parameters */
char *frame_place(const struct frame *frame); /* file.c:12, or else the object's name */
char *frame_text(const struct frame *frame); /* both */

#endif
