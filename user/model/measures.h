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
	KERNEL_SPACE,
	KERNEL_PEAK_SPACE,
	LOST_OBJECTS,
	LOST_SPACE,
	NR_MEASURES,
};

struct measure_name {
	const char *name, *unit;
};

extern const struct measure_name measure_names[NR_MEASURES];

/* Returns false if they are all zero. */
bool measure_site(const struct model *model, const struct site *site, u64 values[NR_MEASURES]);

enum count { ALLOCATED_COUNT, LIVE_COUNT, PEAK_COUNT, NR_COUNTS };

/*
 * In a sampled trace, counts of blocks are fractions. What rounding takes from one site goes to
 * the next, so that each stack's sum and the whole are off by less than one.
 */
struct rounding {
	const struct model *model;
	double (*sums)[NR_COUNTS]; /* by stack: of all earlier stacks, and of its sites so far */
};

void rounding_init(struct rounding *rounding, const struct model *model);
/* These two are for each site once. The second is measure_site() with the first's counts. */
u64 round_count(struct rounding *rounding, const struct site *site, enum count count);
bool measure_in_turn(struct rounding *rounding, const struct site *site, u64 values[NR_MEASURES]);
void rounding_free(struct rounding *rounding);

/* Whether outputs should offer it. Those up to CPU_TIME are offered for every trace. */
bool is_measured(const struct model *model, enum measure measure);
enum measure default_measure(const struct model *model);
/* Returns -1, quietly, if there is none of that name. */
int find_measure(const char *name);

#endif
