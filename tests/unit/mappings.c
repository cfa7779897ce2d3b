// SPDX-License-Identifier: GPL-2.0-or-later
/* Mapped bytes, against a model that keeps the owner of each page. */
#include "model/measures.h"
#include "unit.h"

#include <errno.h>
#include <sys/mman.h>

#define NR_PIDS 2
#define NR_STACKS 4
#define NR_PAGES 96
#define LONGEST (12 * page_bytes)
#define HIGHEST (NR_PAGES * page_bytes - LONGEST)

/* The trace's, whatever this machine's are. */
static u64 page_bytes;

struct space {
	u32 stack_of[NR_PAGES]; /* 0 if it is not mapped */
	u64 ever_mapped[NR_STACKS + 1];
	u64 brk;
};

/* Every page that starts within the bytes. */
static void set_pages(struct space *space, u64 start, u64 size, u32 stack)
{
	for (u64 page = 0; page < NR_PAGES; page++) {
		if (page * page_bytes < start || page * page_bytes >= start + size)
			continue;
		space->stack_of[page] = stack;
		space->ever_mapped[stack] += page_bytes;
	}
}

static void apply(struct space *space, const struct mt_event *event)
{
	const __typeof__(event->arg.map) *call = &event->arg.map;

	if (event->type == MT_MUNMAP) {
		set_pages(space, call->address, call->size, 0);
	} else if (event->type != MT_BRK) {
		if (!(call->flags & MT_MREMAP_DONTUNMAP))
			set_pages(space, call->old, call->old_size, 0);
		set_pages(space, call->address, call->size, call->stack);
	} else if (call->address > call->old) {
		set_pages(space, call->old, call->address - call->old, call->stack);
	} else {
		set_pages(space, call->address, call->old - call->address, 0);
	}
}

static u64 random_page(void)
{
	return random_below(HIGHEST / page_bytes) * page_bytes;
}

/* Calls land anywhere, so they overlay, split and miss earlier mappings. */
static struct mt_event random_call(struct space *space, u32 pid)
{
	struct mt_event event = { MT_MMAP + random_below(4), pid, pid };
	__typeof__(event.arg.map) *call = &event.arg.map;

	call->stack = 1 + random_below(NR_STACKS);
	call->address = random_page();
	call->size = 1 + random_below(LONGEST);
	call->error = random_below(8) ? 0 : ENOMEM;
	if (event.type == MT_MREMAP) {
		call->old = random_below(2) ? call->address : random_page();
		call->old_size = random_below(LONGEST);
		call->flags = MREMAP_MAYMOVE | (random_below(4) ? 0 : MT_MREMAP_DONTUNMAP);
	} else if (event.type == MT_BRK) {
		call->old = space->brk;
		call->address = space->brk = random_below(LONGEST);
		call->size = 0;
	}
	return event;
}

static u64 mapped_by(const struct space *space, u32 stack)
{
	u64 bytes = 0;

	for (u64 page = 0; page < NR_PAGES; page++)
		bytes += space->stack_of[page] == stack ? page_bytes : 0;
	return bytes;
}

static u64 mapped_in(const struct space *space)
{
	return NR_PAGES * page_bytes - mapped_by(space, 0);
}

static void expect_sites(const struct model *model, const struct space *spaces)
{
	u64 values[NR_MEASURES];

	vec_for_each(site, &model->sites) {
		const struct space *space = &spaces[site_process(model, site)->pid - 1];

		measure_site(model, site, values);
		expect_equal(values[MMAP_SPACE], space->ever_mapped[site->key.stack]);
		expect_equal(values[MAPPED_SPACE], mapped_by(space, site->key.stack));
		expect_equal(values[ALLOC_SPACE] + values[INUSE_SPACE], 0);
	}
}

TEST_EACH(mappings_agree_with_a_page_table, 2 * NR_PAGE_SIZES)
{
	struct model *model = model_create();
	struct space spaces[NR_PIDS] = {};

	seed_random(run);
	page_bytes = 1 << page_shifts[run % NR_PAGE_SIZES];
	sink_put(&model->sink, &(struct mt_event){ MT_TRACE, .arg.trace.page_bytes = page_bytes });
	for (u64 id = 1; id <= NR_STACKS; id++)
		sink_put(&model->sink, &(struct mt_event){ MT_STACK, .arg.frames.id = id });
	for (int step = 0; step < 2000; step++) {
		u32 index = random_below(NR_PIDS);
		struct mt_event event = random_call(&spaces[index], index + 1);

		sink_put(&model->sink, &event);
		if (!event.arg.map.error)
			apply(&spaces[index], &event);
		expect_sites(model, spaces);
		expect_equal(model->mapped, mapped_in(&spaces[0]) + mapped_in(&spaces[1]));
	}
	/* Its sites keep what was mapped at the exit, but the total does not. */
	sink_put(&model->sink, &(struct mt_event){ MT_EXIT, 1, 1 });
	expect_sites(model, spaces);
	expect_equal(model->mapped, mapped_in(&spaces[1]));
	model_free(model);
}
