/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Totals that can be compared between recordings: by functions and files, not by addresses. */
#ifndef ANALYSIS_COMPARISON_H
#define ANALYSIS_COMPARISON_H

#include "analysis/summary.h"
#include "formats/input.h"

struct signed_site {
	u64 values[NR_COLUMNS];
	char *text; /* a short stack, a frame to a line */
};

/* Zeroed is empty. */
struct comparable {
	struct intern signatures;
	VEC(struct signed_site) sites; /* by signature, less one */
	u64 totals[NR_COLUMNS], peak_rss;
	bool complete, has_heap;
};

void comparable_from_summary(struct comparable *comparable, const struct summary *summary);
/* From what "report --json" wrote. */
int comparable_from_json(struct comparable *comparable, struct input *input);
void comparable_free(struct comparable *comparable);

struct difference {
	const char *text;
	u64 old, new;
};

typedef VEC(struct difference) difference_list;

/* The sites that changed, from the one that grew most to the one that shrank most. */
difference_list list_differences(const struct comparable *old, const struct comparable *new,
				 unsigned int column);
void print_difference(FILE *out, const struct difference *difference, unsigned int column);
/* With a plus if it grew. */
struct short_text change_text(unsigned int column, u64 old, u64 new);

#endif
