/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stacks, shortened for people. */
#ifndef REPORT_STACK_TEXT_H
#define REPORT_STACK_TEXT_H

#include "model/catalog.h"

/* These return strings to free. */
char *short_name(const char *function); /* without template arguments and parameters */
/* The same, but a script's names stay as they are. */
char *frame_name(const struct frame *frame);
char *frame_place(const struct frame *frame); /* file.c:12, or else the object's name */
char *frame_text(const struct frame *frame); /* both */

#define USUAL_DEPTH 4

/*
 * The @depth frames that matter, a line each, with @lead before the first. This shortens @frames,
 * unless @depth is 0, which is for all.
 */
void print_short_stack(FILE *out, frame_list *frames, const char *lead, size_t depth);
/* The same with no lead, as a string to free. */
char *short_stack_text(frame_list *frames);

#endif
