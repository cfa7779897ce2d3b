/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's sites as Perfetto counts them: in several heaps, by pid and stack. */
#ifndef EXPORT_PERFETTO_HEAPS_H
#define EXPORT_PERFETTO_HEAPS_H

#include "model/model.h"

/* Pool N is heap FIRST_POOL_HEAP + N - 1. */
enum { MALLOC_HEAP, PEAK_HEAP, MAPPED_HEAP, IDLE_HEAP, FIRST_POOL_HEAP };

/* Of bytes or of blocks. */
struct heap_tally {
	u64 ever, live; /* as the model has them now; 0 between dumps */
	u64 allocated, freed; /* as last sent */
};

struct heap_sample {
	u32 pid, stack;
	struct heap_tally bytes, blocks;
};

typedef VEC(struct heap_sample) heap_sample_list;

struct perfetto_heap {
	heap_sample_list samples;
	struct map positions; /* in @samples, plus one, by pid and stack */
};

/* Zeroed is empty. */
typedef VEC(struct perfetto_heap) perfetto_heap_list;

/* Begin a dump. Then call perfetto_heap_take() for each heap. */
void perfetto_heaps_read(perfetto_heap_list *heaps, const struct model *model, bool with_peak);
/* The samples that have changed since the last dump, or @all of them, in order of pid. */
heap_sample_list perfetto_heap_take(struct perfetto_heap *heap, bool all);
/* Returns a string to free. */
char *perfetto_heap_name(const struct catalog *catalog, u32 heap);
void perfetto_heaps_free(perfetto_heap_list *heaps);

#endif
