/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stacks, shortened for people. */
#ifndef VIEWS_STACK_TEXT_H
#define VIEWS_STACK_TEXT_H

#include "model/catalog.h"

/* The C or C++ library, or the loader. */
bool is_runtime_object(const struct object *object);
/* How many frames lie above the program's own first one; 0 if it has none. */
size_t count_library_frames(const frame_list *frames);
/* Drop the libraries' inner workings from the top, and what lies below main(). */
void shorten_frames(frame_list *frames);

/* These return strings to free. */
char *short_name(const char *function); /* without template arguments and parameters */
char *frame_place(const struct frame *frame); /* file.c:12, or else the object's name */
char *frame_text(const struct frame *frame); /* both */

#endif
