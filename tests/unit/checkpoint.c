// SPDX-License-Identifier: GPL-2.0-or-later
/* A model that passes through checkpoints, against one that does not. */
#include "model/checkpoint.h"
#include "analysis/summary.h"
#include "unit.h"

#define NR_STACKS 4

static struct mt_event random_event(u64 time)
{
	static const enum mt_type types[] = { MT_MALLOC, MT_MALLOC,	MT_FREE, MT_MMAP, MT_MUNMAP,
					      MT_FAULT,	 MT_ITEM_ALLOC, MT_EXIT, MT_EXEC };
	struct mt_event event = { types[random_below(ARRAY_SIZE(types))], .time = time };

	/* One process lives long, and the others come and go. */
	event.pid = 1 + (event.type == MT_EXIT || event.type == MT_EXEC ? 1 + random_below(2) :
									  random_below(3));
	event.tid = event.pid + 10 * random_below(2);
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

TEST_EACH(checkpoints_change_no_total_and_bound_the_processes, 3)
{
	struct model *models[] = { model_create(), model_create() };

	seed_random(run);
	put_both(models, (struct mt_event){ MT_TRACE, .arg.trace = { .flags = MT_TRACE_HEAP,
								     .fault_period = 1 } });
	put_both(models, (struct mt_event){ MT_POOL, .arg.pool.id = 1 });
	for (u64 id = 1; id < NR_STACKS; id++)
		put_both(models, (struct mt_event){ MT_STACK, .arg.frames.id = id });
	for (u64 time = 1; time <= 15000; time++) {
		put_both(models, random_event(time));
		if (time % 1500 == 0) {
			model_compact(models[1]);
			expect_same_totals(models);
		}
	}
	expect(models[0]->processes.count > 2 * KEPT_ENDED_PROCESSES);
	expect(models[1]->processes.count < KEPT_ENDED_PROCESSES + 10);
	model_free(models[0]);
	model_free(models[1]);
}
