/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files whose missing names or lines hide where a large share of the bytes come from. */
#ifndef ANALYSIS_UNNAMED_H
#define ANALYSIS_UNNAMED_H

#include "analysis/summary.h"

struct unnamed_file {
	const struct object *object;
	bool lacks_names; /* and not only lines */
	unsigned int column; /* in which its share is largest */
	double share;
};

typedef VEC(struct unnamed_file) unnamed_list;

/* Largest share first. */
unnamed_list find_unnamed_files(const struct summary *summary);

#endif
