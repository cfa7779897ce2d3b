/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What grew and shrank between two traces, whose labels are from short_stack_text(). */
#ifndef REPORT_DIFF_H
#define REPORT_DIFF_H

#include "analysis/comparison.h"

/* In all of these, @top limits each list unless it is 0. */
void print_diff(FILE *out, const struct comparable *old, const struct comparable *new,
		unsigned int column, size_t top);
void print_diff_json(FILE *out, const struct comparable *old, const struct comparable *new,
		     unsigned int column);
void print_grown_sites(FILE *out, const difference_list *list, unsigned int column, size_t top);

#endif
