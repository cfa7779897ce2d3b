/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Totals that can be compared between recordings: by functions and files, not by addresses. */
#ifndef ANALYSIS_COMPARISON_H
#define ANALYSIS_COMPARISON_H

#include "analysis/summary.h"

/* All the stacks that have one signature, which is their functions and files. */
struct comparable_site {
	u64 values[NR_COLUMNS];
	char *label; /* of the first of them */
};

/* Returns a string to free. It may change @frames. */
typedef char *(*label_fn)(frame_list *frames);

/* Set @label and zero the rest. */
struct comparable {
	label_fn label; /* the frames are not kept, so each site is labelled as it is added */
	struct intern signatures; /* an id is the index in @sites plus one */
	VEC(struct comparable_site) sites;
	u64 totals[NR_COLUMNS], peak_rss;
	u64 arenas; /* the most that any process had in Python's */
	u64 excused; /* lost bytes that suppressions leave out */
	u64 nr_unscanned; /* processes whose lost blocks are not known */
	bool complete, has_heap, has_kernel, has_lost, is_sampled;
	bool may_have_lost_more, may_have_lost_less;
};

/* @type is the name of the pool, or empty. This leaves the totals alone, and may change @frames. */
void comparable_add_site(struct comparable *comparable, frame_list *frames, const char *type,
			 const u64 values[NR_COLUMNS]);
void comparable_from_summary(struct comparable *comparable, const struct summary *summary);
void comparable_free(struct comparable *comparable);

struct difference {
	const char *label;
	u64 old, new;
};

typedef VEC(struct difference) difference_list;

/* The sites that changed, from the one that grew most to the one that shrank most. */
difference_list list_differences(const struct comparable *old, const struct comparable *new,
				 unsigned int column);

#endif
