/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is live at the end, by pool and by size of block. */
#ifndef ANALYSIS_TYPES_H
#define ANALYSIS_TYPES_H

#include "analysis/summary.h"

struct type_total {
	const char *name; /* NULL for plain heap blocks */
	u64 item_size; /* MIXED_SIZES if it varies or is not known */
	u64 items, bytes;
};

typedef VEC(struct type_total) type_list;

/* Both give the most bytes first. */
type_list list_types(const struct summary *summary);
type_list list_block_sizes(const struct summary *summary);

#endif
