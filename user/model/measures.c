// SPDX-License-Identifier: GPL-2.0-or-later
#include "model/measures.h"

#include <math.h>

const struct measure_name measure_names[NR_MEASURES] = {
	[ALLOC_OBJECTS] = { "alloc_objects", "count" },
	[ALLOC_SPACE] = { "alloc_space", "bytes" },
	[INUSE_OBJECTS] = { "inuse_objects", "count" },
	[INUSE_SPACE] = { "inuse_space", "bytes" },
	[PEAK_SPACE] = { "peak_space", "bytes" },
	[MMAP_SPACE] = { "mmap_space", "bytes" },
	[MAPPED_SPACE] = { "mapped_space", "bytes" },
	[PAGE_FAULTS] = { "page_faults", "count" },
	[SAMPLES] = { "samples", "count" },
	[CPU_TIME] = { "cpu", "nanoseconds" },
	[TOUCHED_SPACE] = { "touched_space", "bytes" },
	[IDLE_SPACE] = { "idle_space", "bytes" },
	[POOL_ALLOC_OBJECTS] = { "pool_alloc_objects", "count" },
	[POOL_ALLOC_SPACE] = { "pool_alloc_space", "bytes" },
	[POOL_INUSE_OBJECTS] = { "pool_inuse_objects", "count" },
	[POOL_INUSE_SPACE] = { "pool_inuse_space", "bytes" },
	[SWAPPED_SPACE] = { "swapped_space", "bytes" },
	[TOUCHED_MAPPED_SPACE] = { "touched_mapped_space", "bytes" },
	[KERNEL_SPACE] = { "kernel_space", "bytes" },
	[KERNEL_PEAK_SPACE] = { "kernel_peak_space", "bytes" },
	[LOST_OBJECTS] = { "lost_objects", "count" },
	[LOST_SPACE] = { "lost_space", "bytes" },
};

static void measure_heap(const struct model *model, const struct site *site, u64 *values)
{
	values[ALLOC_OBJECTS] = llround(site->allocations);
	values[ALLOC_SPACE] = site->allocated;
	values[INUSE_OBJECTS] = llround(site->live_objects);
	values[INUSE_SPACE] = site->live;
	values[PEAK_SPACE] = site_peak(model, site);
	if (site_process(model, site)->state == PROCESS_REPLACED)
		return;
	values[LOST_OBJECTS] = min(site->lost_objects, values[INUSE_OBJECTS]);
	values[LOST_SPACE] = min(site->lost, site->live);
}

static void measure_pool(const struct site *site, u64 *values)
{
	values[POOL_ALLOC_OBJECTS] = llround(site->allocations);
	values[POOL_ALLOC_SPACE] = site->allocated;
	values[POOL_INUSE_OBJECTS] = llround(site->live_objects);
	values[POOL_INUSE_SPACE] = site->live;
}

bool measure_site(const struct model *model, const struct site *site, u64 values[NR_MEASURES])
{
	static const u64 zeros[NR_MEASURES];

	memset(values, 0, sizeof(zeros));
	if (site->key.pool)
		measure_pool(site, values);
	else
		measure_heap(model, site, values);
	values[MMAP_SPACE] = site->ever_mapped;
	values[MAPPED_SPACE] = site->mapped;
	values[PAGE_FAULTS] = site->faults * model->recording.fault_period;
	values[SAMPLES] = site->samples;
	values[CPU_TIME] = site->samples * model->recording.cpu_period;
	/* Blocks may have been freed since the last scan. */
	values[TOUCHED_SPACE] = min(site->touched, site->live);
	values[IDLE_SPACE] = min(site->idle, site->live);
	values[SWAPPED_SPACE] = min(site->swapped, site->live);
	values[TOUCHED_MAPPED_SPACE] = min(site->touched_mapped, site->mapped);
	values[KERNEL_SPACE] = site->kernel;
	values[KERNEL_PEAK_SPACE] = site->kernel_at_peak;
	return memcmp(values, zeros, sizeof(zeros)) != 0;
}

static double exact_count(const struct model *model, const struct site *site, enum count count)
{
	if (count == PEAK_COUNT)
		return site_peak_objects(model, site);
	return count == LIVE_COUNT ? site->live_objects : site->allocations;
}

void rounding_init(struct rounding *rounding, const struct model *model)
{
	size_t stack, nr_stacks = model->catalog.stacks.count;
	enum count count;

	*rounding = (struct rounding){ .model = model };
	if (!model->recording.sample_bytes)
		return;
	rounding->sums = zalloc((nr_stacks + 1) * sizeof(*rounding->sums));
	for (count = 0; count < NR_COUNTS; count++) {
		vec_for_each(site, &model->sites)
			rounding->sums[site->key.stack + 1][count] +=
				exact_count(model, site, count);
		for (stack = 1; stack < nr_stacks; stack++)
			rounding->sums[stack][count] += rounding->sums[stack - 1][count];
	}
}

u64 round_count(struct rounding *rounding, const struct site *site, enum count count)
{
	double exact = exact_count(rounding->model, site, count);
	double *sum, before;

	/* Adding and taking away fractions leaves a little of a site that has nothing. */
	if (!rounding->sums || !llround(exact))
		return llround(exact);
	sum = &rounding->sums[site->key.stack][count];
	before = *sum;
	*sum += exact;
	return (u64)llround(*sum) - (u64)llround(before);
}

bool measure_in_turn(struct rounding *rounding, const struct site *site, u64 values[NR_MEASURES])
{
	bool has_any = measure_site(rounding->model, site, values);
	bool is_pool = site->key.pool;

	values[is_pool ? POOL_ALLOC_OBJECTS : ALLOC_OBJECTS] =
		round_count(rounding, site, ALLOCATED_COUNT);
	values[is_pool ? POOL_INUSE_OBJECTS : INUSE_OBJECTS] =
		round_count(rounding, site, LIVE_COUNT);
	return has_any;
}

void rounding_free(struct rounding *rounding)
{
	free(rounding->sums);
}

bool is_measured(const struct model *model, enum measure measure)
{
	switch (measure) {
	case TOUCHED_SPACE:
		return recording_has_heap(&model->recording);
	case IDLE_SPACE:
		return model->recording.idle_time != 0;
	case POOL_ALLOC_OBJECTS:
	case POOL_ALLOC_SPACE:
	case POOL_INUSE_OBJECTS:
	case POOL_INUSE_SPACE:
		return model->catalog.pools.count > 1; /* entry 0 is no pool */
	case SWAPPED_SPACE:
		return model->has_swapped;
	case TOUCHED_MAPPED_SPACE:
		return model->has_touched_mappings;
	case KERNEL_SPACE:
	case KERNEL_PEAK_SPACE:
		return model->recording.kernel_sample_bytes != 0;
	case LOST_OBJECTS:
	case LOST_SPACE:
		return model->has_pointer_scan;
	default:
		return true;
	}
}

enum measure default_measure(const struct model *model)
{
	if (is_measured(model, KERNEL_SPACE))
		return KERNEL_SPACE;
	return recording_has_heap(&model->recording) ? INUSE_SPACE : MAPPED_SPACE;
}

int find_measure(const char *name)
{
	int measure;

	for (measure = 0; measure < NR_MEASURES; measure++)
		if (!strcmp(name, measure_names[measure].name))
			return measure;
	return -1;
}
