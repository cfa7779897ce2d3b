/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sample types, which every output takes from here so that all agree. */
#ifndef MODEL_MEASURES_H
#define MODEL_MEASURES_H

#include "model/model.h"

enum measure {
	ALLOC_OBJECTS,
	ALLOC_SPACE,
	INUSE_OBJECTS,
	INUSE_SPACE,
	PEAK_SPACE,
	MMAP_SPACE,
	MAPPED_SPACE,
	PAGE_FAULTS,
	SAMPLES,
	CPU_TIME,
	TOUCHED_SPACE,
	IDLE_SPACE,
	/* The first four again, for pools, whose bytes are not the heap's. */
	POOL_ALLOC_OBJECTS,
	POOL_ALLOC_SPACE,
	POOL_INUSE_OBJECTS,
	POOL_INUSE_SPACE,
	SWAPPED_SPACE,
	TOUCHED_MAPPED_SPACE,
	NR_MEASURES,
};

struct measure_name {
	const char *name, *unit;
};

extern const struct measure_name measure_names[NR_MEASURES];

/* Returns false if they are all zero. */
bool measure_site(const struct model *model, const struct site *site, u64 values[NR_MEASURES]);
/* Whether outputs should offer it. Those up to CPU_TIME are offered for every trace. */
bool is_measured(const struct model *model, enum measure measure);
enum measure default_measure(const struct model *model);
/* Returns -1, quietly, if there is none of that name. */
int find_measure(const char *name);

#endif
