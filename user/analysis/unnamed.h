/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files whose missing names or lines hide where a large share of the bytes come from. */
#ifndef ANALYSIS_UNNAMED_H
#define ANALYSIS_UNNAMED_H

#include "analysis/summary.h"

/* From the mildest. The last is a language's runtime, whose scripts' frames have no names. */
enum lack { LACKS_LINES, LACKS_NAMES, LACKS_SCRIPTS, NR_LACKS };

struct unnamed_file {
	const struct object *object;
	enum lack lack;
	unsigned int column; /* in which its share is largest */
	double share;
};

typedef VEC(struct unnamed_file) unnamed_list;

/* Largest share first. */
unnamed_list find_unnamed_files(const struct summary *summary);

#endif
