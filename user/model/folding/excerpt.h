/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Some of a catalog's stacks with what they refer to, and all of its pools, under new ids. */
#ifndef MODEL_FOLDING_EXCERPT_H
#define MODEL_FOLDING_EXCERPT_H

#include "base/map.h"
#include "model/catalog.h"

struct catalog_excerpt {
	const struct catalog *whole;
	struct catalog part;
	struct map ids[MT_STACK - MT_OBJECT + 1]; /* in @part, by those in @whole, for each type */
};

void excerpt_begin(struct catalog_excerpt *excerpt, const struct catalog *whole);
/* These two return the stack's id in the excerpt. A marker has one frame, which is no code's. */
u32 excerpt_add(struct catalog_excerpt *excerpt, u32 stack);
u32 excerpt_add_marker(struct catalog_excerpt *excerpt, const char *name);
/* Ends the excerpt, which takes the place of @catalog. */
void excerpt_replace(struct catalog_excerpt *excerpt, struct catalog *catalog);

#endif
