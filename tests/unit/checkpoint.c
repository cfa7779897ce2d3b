// SPDX-License-Identifier: GPL-2.0-or-later
/* A model that is folded, or passes through checkpoints, against one that does not. */
#include "model/checkpoint.h"
#include "analysis/summary.h"
#include "model/fold.h"
#include "unit.h"

#define NR_STACKS 4
#define NR_THREADS 5
#define NR_EVENTS 15000
#define KEPT ((struct kept_processes){ .count = 20, .sites = 1000 })

static struct mt_event random_event(u64 time)
{
	static const enum mt_type types[] = { MT_MALLOC, MT_MALLOC,	MT_FREE, MT_MMAP, MT_MUNMAP,
					      MT_FAULT,	 MT_ITEM_ALLOC, MT_EXIT, MT_EXEC };
	struct mt_event event = { types[random_below(ARRAY_SIZE(types))], .time = time };

	/* One process lives long, and the others come and go. */
	event.pid = 1 + (event.type == MT_EXIT || event.type == MT_EXEC ? 1 + random_below(2) :
									  random_below(3));
	event.tid = event.pid + 10 * random_below(NR_THREADS);
	if (has_stack(event.type))
		event.arg = (union mt_args){ .word = { random_below(NR_STACKS),
						       PAGE_BYTES * (1 + random_below(20)),
						       1 + random_below(9000) } };
	if (event.type == MT_ITEM_ALLOC)
		event.arg = (union mt_args){ .item = { event.arg.stack, event.arg.item.address, 512,
						       1 + random_below(20), 1 } };
	return event;
}

static void put_both(struct model **models, struct mt_event event)
{
	sink_put(&models[0]->sink, &event);
	sink_put(&models[1]->sink, &event);
}

static void expect_same_totals(struct model **models)
{
	struct summary plain, saved;

	summary_init(&plain, models[0], NULL);
	summary_init(&saved, models[1], NULL);
	vec_for_each(row, &plain.rows)
		for (unsigned int i = 0; i <= DISCARDED_SPACE; i++)
			expect_equal(summary_row(&saved, row->stack, row->pool)->values[i],
				     row->values[i]);
	expect_equal(models[1]->heap, models[0]->heap);
	expect_equal(models[1]->mapped, models[0]->mapped);
	expect_equal(models[1]->peak_time, models[0]->peak_time);
	summary_free(&plain);
	summary_free(&saved);
}

static void begin_both(struct model **models)
{
	static const struct source_line line = { .function = 1, .line = 7 };
	static const u32 location = 1;

	models[0] = model_create();
	models[1] = model_create();
	put_both(models, (struct mt_event){ MT_TRACE, .arg.trace = { .flags = MT_TRACE_HEAP,
								     .fault_period = 1 } });
	put_both(models, (struct mt_event){ MT_POOL, .arg.pool.id = 1 });
	put_both(models, (struct mt_event){ MT_OBJECT, .arg.object.id = 1 });
	put_both(models, (struct mt_event){ MT_FUNCTION, .arg.function.id = 1 });
	put_both(models, (struct mt_event){ MT_LOCATION, .arg.location = { 1, 1 },
					    .text = { { &line, sizeof(line) } } });
	for (u64 id = 1; id < NR_STACKS; id++)
		put_both(models, (struct mt_event){ MT_STACK, .arg.frames.id = id,
						    .text = { { &location, sizeof(location) } } });
}

static void fold_a_thread(struct model *model, u64 time)
{
	u32 tid = 1 + 10 * (1 + random_below(NR_THREADS - 1));

	sink_put(&model->sink,
		 &(struct mt_event){ MT_FOLD, 1, 1, time, .text = { { &tid, sizeof(tid) } } });
	sink_put(&model->sink, &(struct mt_event){ MT_FOLD, .time = time });
	vec_for_each(site, &model->sites)
		expect(site->key.tid != tid);
}

static void pass_through_checkpoint(struct model **model, bool ignores_threads)
{
	struct model *restored = model_create();

	restored->ignores_threads = ignores_threads;
	checkpoint_write(*model, &restored->sink, WITH_BLOCKS);
	model_free(*model);
	*model = restored;
}

TEST_EACH(folds_and_checkpoints_change_no_total_and_bound_the_processes, 3)
{
	struct model *models[2];

	seed_random(run);
	begin_both(models);
	for (u64 time = 1; time <= NR_EVENTS; time++) {
		put_both(models, random_event(time));
		if (time % 500)
			continue;
		fold_a_thread(models[1], time);
		fold_ended_processes(models[1], KEPT);
		expect_same_totals(models);
		if (time % 1500 == 0)
			pass_through_checkpoint(&models[1], time == NR_EVENTS);
		expect_same_totals(models);
	}
	expect(models[0]->processes.count > 50 * KEPT.count);
	expect(models[1]->processes.count < KEPT.count + 10);
	model_free(models[0]);
	model_free(models[1]);
}

TEST_EACH(shrinking_changes_no_total, 3)
{
	struct summary whole, shrunk;
	struct model *models[2], *copy;

	seed_random(run);
	begin_both(models);
	for (u64 time = 1; time <= NR_EVENTS / 10; time++)
		put_both(models, random_event(time));
	summary_init(&whole, models[0], NULL);
	copy = model_copy_totals(models[1]);
	for (size_t nr_sites = 512; nr_sites; nr_sites /= 2) {
		model_shrink(copy, nr_sites);
		summary_init(&shrunk, copy, NULL);
		for (unsigned int i = 0; i <= DISCARDED_SPACE; i++)
			expect_equal(shrunk.totals[i], whole.totals[i]);
		summary_free(&shrunk);
	}
	/* One that is kept; and for each way of ending, a heap and a pool of a name and of the others. */
	expect(copy->sites.count <= 1 + 3 * 4);
	summary_free(&whole);
	model_free(copy);
	model_free(models[0]);
	model_free(models[1]);
}
