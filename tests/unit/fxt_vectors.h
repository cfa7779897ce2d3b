/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One record of each kind in FXT's specification, built without our encoder. */
#ifndef UNIT_FXT_VECTORS_H
#define UNIT_FXT_VECTORS_H

#include "fixtures.h"

struct fxt_vector {
	u64 words[12]; /* the header gives their number */
	const char *json; /* what follows "record", with ' for each double quote */
};

extern const struct fxt_vector fxt_vectors[];
extern const size_t nr_fxt_vectors;

/* The magic, string 1 "c", string 2 "n", and thread 1 with pid 10 and tid 11. */
word_list vector_preamble(void);

#endif
