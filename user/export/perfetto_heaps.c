// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/perfetto_heaps.h"
#include "model/measures.h"

#include <math.h>

#define POOL_PREFIX "pool."
/* Both have three bytes. */
#define RATIO_SIGN "\u2236"
#define RIGHT_QUOTE "\u2019"

/* What one site adds to one heap. */
struct amounts {
	u64 ever_blocks, ever_bytes;
	u64 live_blocks, live_bytes;
};

static struct heap_sample *sample_for(struct perfetto_heap *heap, u32 pid, u32 stack)
{
	u64 key = (u64)pid << 32 | stack;

	if (!map_get(&heap->positions, key)) {
		vec_push(&heap->samples, (struct heap_sample){ .pid = pid, .stack = stack });
		map_set(&heap->positions, key, heap->samples.count);
	}
	return &heap->samples.at[map_get(&heap->positions, key) - 1];
}

static void add_amounts(perfetto_heap_list *heaps, u32 heap, u32 pid, u32 stack,
			const struct amounts *amounts)
{
	struct heap_sample *sample;

	if (!amounts->ever_blocks && !amounts->ever_bytes && !amounts->live_bytes)
		return;
	sample = sample_for(vec_reach(heaps, heap), pid, stack);
	sample->blocks.ever += amounts->ever_blocks;
	sample->bytes.ever += amounts->ever_bytes;
	sample->blocks.live += amounts->live_blocks;
	sample->bytes.live += amounts->live_bytes;
}

static void add_pool_site(perfetto_heap_list *heaps, const struct model *model,
			  const struct site *site, const u64 *values)
{
	u32 heap = FIRST_POOL_HEAP + site->key.pool - 1;
	struct amounts amounts = {
		.ever_blocks = values[POOL_ALLOC_OBJECTS],
		.ever_bytes = values[POOL_ALLOC_SPACE],
		.live_blocks = values[POOL_INUSE_OBJECTS],
		.live_bytes = values[POOL_INUSE_SPACE],
	};

	add_amounts(heaps, heap, site_process(model, site)->pid, site->key.stack, &amounts);
}

/*
 * Perfetto's UI, from v54, shows a stack's bytes only if its count has risen in the selected time.
 * So where there are no blocks to count, pages are.
 */
static u64 pages_of(const struct model *model, u64 bytes)
{
	u64 page = recording_page_bytes(&model->recording);

	return round_up(bytes, page) / page;
}

static void add_plain_site(perfetto_heap_list *heaps, struct rounding *rounding,
			   const struct site *site, const u64 *values, bool with_peak)
{
	struct amounts amounts[FIRST_POOL_HEAP] = {};
	u32 pid = site_process(rounding->model, site)->pid;
	u32 heap;

	amounts[MALLOC_HEAP].ever_blocks = values[ALLOC_OBJECTS];
	amounts[MALLOC_HEAP].ever_bytes = values[ALLOC_SPACE];
	amounts[MALLOC_HEAP].live_blocks = values[INUSE_OBJECTS];
	amounts[MALLOC_HEAP].live_bytes = values[INUSE_SPACE];
	amounts[MAPPED_HEAP].ever_blocks = pages_of(rounding->model, values[MMAP_SPACE]);
	amounts[MAPPED_HEAP].ever_bytes = values[MMAP_SPACE];
	amounts[MAPPED_HEAP].live_blocks = pages_of(rounding->model, values[MAPPED_SPACE]);
	amounts[MAPPED_HEAP].live_bytes = values[MAPPED_SPACE];
	amounts[IDLE_HEAP].live_blocks = pages_of(rounding->model, values[IDLE_SPACE]);
	amounts[IDLE_HEAP].live_bytes = values[IDLE_SPACE];
	if (with_peak) {
		amounts[PEAK_HEAP].live_blocks = round_count(rounding, site, PEAK_COUNT);
		amounts[PEAK_HEAP].live_bytes = values[PEAK_SPACE];
	}
	for (heap = 0; heap < FIRST_POOL_HEAP; heap++)
		add_amounts(heaps, heap, pid, site->key.stack, &amounts[heap]);
}

void perfetto_heaps_read(perfetto_heap_list *heaps, const struct model *model, bool with_peak)
{
	struct rounding rounding;

	rounding_init(&rounding, model);
	vec_for_each(site, &model->sites) {
		u64 values[NR_MEASURES];

		measure_in_turn(&rounding, site, values);
		if (site->key.pool)
			add_pool_site(heaps, model, site, values);
		else
			add_plain_site(heaps, &rounding, site, values, with_peak);
	}
	rounding_free(&rounding);
}

/*
 * In Perfetto, neither total may ever fall, so a level that rises and falls is sent as both
 * growing. Returns whether either has changed.
 */
static bool advance(struct heap_tally *tally)
{
	struct heap_tally old = *tally;

	tally->allocated = max(max(old.allocated, old.ever), old.live + old.freed);
	tally->freed = tally->allocated - old.live;
	tally->ever = 0;
	tally->live = 0;
	return tally->allocated != old.allocated || tally->freed != old.freed;
}

static int compare_samples(const void *left, const void *right)
{
	const struct heap_sample *a = left, *b = right;

	return compare(a->pid, b->pid) ?: compare(a->stack, b->stack);
}

heap_sample_list perfetto_heap_take(struct perfetto_heap *heap, bool all)
{
	heap_sample_list taken = {};

	vec_for_each(sample, &heap->samples) {
		bool bytes_changed = advance(&sample->bytes);
		bool blocks_changed = advance(&sample->blocks);

		if (all || bytes_changed || blocks_changed)
			vec_push(&taken, *sample);
	}
	vec_sort(&taken, compare_samples);
	return taken;
}

/*
 * Perfetto's UI, from v54, cuts a heap's name at a colon and puts it into SQL unescaped. The two
 * characters give way to others that look like them, so that different names stay different.
 */
static char *pool_heap_name(const char *pool)
{
	char *name = zalloc(sizeof(POOL_PREFIX) + strlen(pool) * strlen(RATIO_SIGN));
	char *out = stpcpy(name, POOL_PREFIX);

	for (; *pool; pool++) {
		if (*pool == ':')
			out = stpcpy(out, RATIO_SIGN);
		else if (*pool == '\'')
			out = stpcpy(out, RIGHT_QUOTE);
		else
			out = mempcpy(out, pool, 1);
	}
	return name;
}

char *perfetto_heap_name(const struct catalog *catalog, u32 heap)
{
	static const char *const names[FIRST_POOL_HEAP] = {
		[MALLOC_HEAP] = "libc.malloc",
		[PEAK_HEAP] = "libc.malloc.peak",
		[MAPPED_HEAP] = "mmap",
		[IDLE_HEAP] = "libc.malloc.idle",
	};

	if (heap < FIRST_POOL_HEAP)
		return must(strdup(names[heap]));
	return pool_heap_name(catalog->pools.at[heap - FIRST_POOL_HEAP + 1]);
}

void perfetto_heaps_free(perfetto_heap_list *heaps)
{
	vec_for_each(heap, heaps) {
		vec_free(&heap->samples);
		map_free(&heap->positions);
	}
	vec_free(heaps);
}
