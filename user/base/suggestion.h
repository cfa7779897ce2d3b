/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For "did you mean": finding the candidate that is closest to a mistyped word. */
#ifndef BASE_SUGGESTION_H
#define BASE_SUGGESTION_H

#include "base/util.h"

/* Set @word and zero the rest, then offer each candidate to suggest(). */
struct suggestion {
	const char *word;
	const char *best; /* NULL if no candidate is close; the first, of equally close ones */
	size_t distance; /* of @best from @word, in edits */
};

void suggest(struct suggestion *suggestion, const char *candidate);

#endif
