// SPDX-License-Identifier: GPL-2.0-or-later
/* The heap's totals, against a model that keeps every block and adds them all up at each step. */
#include "model/measures.h"
#include "unit.h"

#include <math.h>

#define STEPS 1500
#define NR_PIDS 4
#define NR_THREADS 2
#define NR_STACKS 3
#define NR_POOLS 3
#define NR_ADDRESSES 12

struct naive_block {
	struct site_key key;
	u64 address, size;
	bool freed;
	bool at_peak;
};

struct world {
	struct model *model;
	u64 time;
	VEC(struct naive_block) blocks;
	/* An address space has the number of the process that made it; -1 for a pid not in use. */
	int space_of[NR_PIDS + 1];
	int nr_processes;
	u64 heap, peak, peak_time;
};

static void put(struct world *world, struct mt_event event)
{
	event.time = ++world->time;
	expect_equal(sink_put(&world->model->sink, &event), 0);
}

static struct world create_world(u64 sample_bytes)
{
	struct world world = { .model = model_create() };

	memset(world.space_of, -1, sizeof(world.space_of));
	put(&world, (struct mt_event){ MT_TRACE, .arg.trace = { .flags = MT_TRACE_HEAP,
								.sample_bytes = sample_bytes } });
	for (u64 id = 1; id < NR_STACKS; id++)
		put(&world, (struct mt_event){ MT_STACK, .arg.frames.id = id });
	for (u64 id = 1; id < NR_POOLS; id++)
		put(&world, (struct mt_event){ MT_POOL, .arg.pool.id = id });
	return world;
}

static void free_world(struct world *world)
{
	model_free(world->model);
	vec_free(&world->blocks);
}

static bool is_in_heap(const struct world *world, const struct naive_block *block)
{
	for (u32 pid = 1; pid <= NR_PIDS; pid++)
		if (world->space_of[pid] == (int)block->key.process)
			return !block->freed && !block->key.pool;
	return false;
}

static void add_up(struct world *world)
{
	world->heap = 0;
	vec_for_each(block, &world->blocks)
		world->heap += is_in_heap(world, block) ? block->size : 0;
	if (world->heap <= world->peak)
		return;
	world->peak = world->heap;
	world->peak_time = world->time;
	vec_for_each(block, &world->blocks)
		block->at_peak = is_in_heap(world, block);
}

static void forget_block(struct world *world, struct site_key key, u64 address)
{
	vec_for_each(block, &world->blocks)
		if (block->key.process == key.process && block->key.pool == key.pool)
			block->freed |= block->address == address;
}

/* With so few addresses, there are frees of no block, and blocks handed out twice. */
static void call_allocator(struct world *world, u32 pid)
{
	static const enum mt_type types[] = { MT_MALLOC,  MT_CALLOC, MT_ALIGNED,
					      MT_REALLOC, MT_FREE,   MT_FREE };
	struct mt_event event = { types[random_below(ARRAY_SIZE(types))], pid };
	struct naive_block block = { .key.process = world->space_of[pid] };

	block.key.tid = event.tid = pid + 100 * random_below(NR_THREADS);
	block.key.stack = event.arg.stack = random_below(NR_STACKS);
	block.key.pool = event.arg.heap.pool = random_below(2) ? 0 : random_below(NR_POOLS);
	block.address = event.arg.heap.address = 16 * random_below(NR_ADDRESSES);
	/* Sizes grow, so that there are new peaks throughout. */
	block.size = event.arg.heap.size = random_below(world->time);
	if (event.type == MT_REALLOC)
		event.arg.heap.old = 16 * random_below(NR_ADDRESSES);
	put(world, event);
	forget_block(world, block.key, event.arg.heap.old);
	forget_block(world, block.key, block.address);
	if (event.type != MT_FREE && block.address)
		vec_push(&world->blocks, block);
}

/* If @pid is in use, its exit was lost. */
static void fork_into(struct world *world, u32 pid)
{
	u32 parent = 1 + random_below(NR_PIDS);
	bool vfork = parent != pid && world->space_of[parent] >= 0 && random_below(2);

	put(world, (struct mt_event){ MT_FORK, pid, pid, .arg.fork = { parent, vfork } });
	world->space_of[pid] = vfork ? world->space_of[parent] : world->nr_processes;
	world->nr_processes++;
}

static void act_at_random(struct world *world)
{
	u32 pid = 1 + random_below(NR_PIDS), choice = random_below(60);

	if (choice == 0 || world->space_of[pid] < 0) {
		fork_into(world, pid);
	} else if (choice == 1) {
		put(world, (struct mt_event){ MT_EXEC, pid, pid });
		world->space_of[pid] = world->nr_processes++;
	} else if (choice == 2) {
		put(world, (struct mt_event){ MT_EXIT, pid, pid });
		world->space_of[pid] = -1;
	} else {
		call_allocator(world, pid);
	}
}

/* Returns how many blocks the site has had. */
static size_t expect_site(const struct world *world, const struct site *site)
{
	u64 got[NR_MEASURES], wanted[NR_MEASURES] = {};
	bool pool = site->key.pool;

	vec_for_each(block, &world->blocks) {
		if (memcmp(&block->key, &site->key, sizeof(site->key)))
			continue;
		wanted[pool ? POOL_ALLOC_OBJECTS : ALLOC_OBJECTS]++;
		wanted[pool ? POOL_ALLOC_SPACE : ALLOC_SPACE] += block->size;
		wanted[pool ? POOL_INUSE_OBJECTS : INUSE_OBJECTS] += !block->freed;
		wanted[pool ? POOL_INUSE_SPACE : INUSE_SPACE] += block->freed ? 0 : block->size;
		wanted[PEAK_SPACE] += block->at_peak ? block->size : 0;
	}
	measure_site(world->model, site, got);
	for (int i = 0; i < NR_MEASURES; i++)
		expect_that(got[i] == wanted[i], "%s is %llu, not %llu, at time %llu",
			    measure_names[i].name, got[i], wanted[i], world->time);
	return wanted[ALLOC_OBJECTS] + wanted[POOL_ALLOC_OBJECTS];
}

static void expect_sites(const struct world *world)
{
	size_t blocks = 0;

	vec_for_each(site, &world->model->sites)
		blocks += expect_site(world, site);
	expect_equal(blocks, world->blocks.count);
}

TEST_EACH(heap_agrees_with_a_naive_model, 6)
{
	struct world world = create_world(0);

	seed_random(run);
	for (int step = 1; step <= STEPS; step++) {
		act_at_random(&world);
		add_up(&world);
		expect_equal(world.model->heap, world.heap);
		expect_equal(world.model->peak_heap, world.peak);
		expect_equal(world.model->peak_time, world.peak_time);
		if (step % 300 == 0)
			expect_sites(&world);
	}
	free_world(&world);
}

static void put_call(struct world *world, enum mt_type type, u32 pid, u64 address, u64 size)
{
	put(world, (struct mt_event){ type, pid, pid, .arg.heap = { 1, address, size } });
}

TEST(frees_of_inherited_and_unknown_blocks_are_counted_apart)
{
	struct world world = create_world(0);

	put(&world, (struct mt_event){ MT_EXEC, 1, 1 });
	put_call(&world, MT_MALLOC, 1, 16, 100);
	put(&world, (struct mt_event){ MT_FORK, 2, 2, .arg.fork.parent = 1 });
	put_call(&world, MT_FREE, 2, 16, 0);
	put_call(&world, MT_FREE, 1, 32, 0);
	put_call(&world, MT_FREE, 1, 48, 0);
	expect_equal(world.model->heap, 100);
	expect_equal(model_process(world.model, 2)->older_frees, 1);
	expect_equal(world.model->unknown_frees, 2);
	put_call(&world, MT_MALLOC, 1, 16, 7);
	expect_equal(world.model->missed_frees, 1);
	free_world(&world);
}

TEST(a_sampled_block_stands_for_those_that_were_passed_over)
{
	struct world world = create_world(4096);
	double blocks = 1 / (1 - exp(-64.0 / 4096));
	u64 values[NR_MEASURES];

	put_call(&world, MT_MALLOC, 1, 16, 64);
	put_call(&world, MT_FREE, 1, 16, 0);
	measure_site(world.model, &world.model->sites.at[0], values);
	expect_equal(values[ALLOC_OBJECTS], llround(blocks));
	expect_equal(values[ALLOC_SPACE], llround(64 * blocks));
	expect_equal(values[INUSE_OBJECTS], 0);
	expect_equal(values[INUSE_SPACE], 0);
	free_world(&world);
}

TEST(any_loss_but_that_of_samples_makes_totals_incomplete)
{
	for (int loss = 0; loss < MT_NR_LOSSES; loss++) {
		struct world world = create_world(0);
		struct mt_event event = { MT_LOST };

		event.arg.lost[loss] = 1;
		put(&world, event);
		expect_equal(is_complete(world.model), loss == MT_LOSS_SAMPLE);
		free_world(&world);
	}
}

static void put_reading(struct world *world, u64 heap, u64 older, u64 tracer)
{
	struct mt_event breakdown = { MT_BREAKDOWN, 1, 1 }, books = { MT_BOOKS, 1, 1 };

	breakdown.arg.parts[MT_PART_HEAP] = heap;
	breakdown.arg.parts[MT_PART_OLDER] = older;
	books.arg.books.parts[MT_PART_TRACER - MT_NR_BREAKDOWN_PARTS] = tracer;
	books.arg.books.processes = 1;
	put(world, breakdown);
	put(world, books);
}

TEST(a_reading_from_before_the_model_had_the_blocks_is_not_the_peaks)
{
	const u64 heap = 20 << 20, older = 2 << 20, rings = 16 << 20;
	struct world world = create_world(0);

	put(&world, (struct mt_event){ MT_ATTACH, 1, 1 });
	put_reading(&world, 0, older + heap + PAGE_BYTES, rings);
	put_call(&world, MT_MALLOC, 1, 16, heap);
	put_reading(&world, heap, older, 0);
	expect_equal(model_process(world.model, 1)->peak_books.parts[MT_PART_OLDER], older);
	free_world(&world);
}
