// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Perfetto keeps a running total for each process and stack of a sequence, and
 * not for each heap, so every heap has a sequence of its own.
 */
#include "export/perfetto.h"
#include "export/perfetto_tables.h"
#include "model/measures.h"

enum { TRACE_PACKET = 1 };
enum {
	PACKET_PROCESSES = 2,
	PACKET_CLOCKS = 6,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_INTERNED = 12,
	PACKET_FLAGS,
	PACKET_PROFILE = 37,
	PACKET_SYMBOLS = 61
};
enum { STATE_CLEARED = 1, NEEDS_STATE };
enum { CLOCKS_CLOCK = 1, CLOCK_ID = 1, CLOCK_TIME, MONOTONIC_COARSE = 4, BOOTTIME = 6 };
enum { PROCESSES_PROCESS = 1, PROCESS_PID = 1, PROCESS_NAME = 3 };
enum { PROFILE_DUMP = 5, PROFILE_CONTINUED, PROFILE_INDEX };
enum {
	DUMP_PID = 1,
	DUMP_SAMPLE,
	DUMP_OVERRAN = 7,
	DUMP_TIME = 9,
	DUMP_HEAP = 11,
	DUMP_INTERVAL,
	DUMP_FIRST_INTERVAL
};
enum {
	SAMPLE_STACK = 1,
	SAMPLE_ALLOCATED,
	SAMPLE_FREED,
	SAMPLE_ALLOCATIONS = 5,
	SAMPLE_FREES,
	SAMPLE_MAX = 8,
	SAMPLE_MAX_COUNT
};

#define SAMPLES_PER_PACKET 1000

/* Pool N is heap FIRST_POOL + N - 1. */
enum { MALLOC_HEAP, PEAK_HEAP, MAPPED_HEAP, IDLE_HEAP, FIRST_POOL };

struct tally {
	u64 ever, live; /* as the model has them now */
	u64 allocated, freed; /* as last sent */
};

struct sample {
	u32 pid, stack;
	struct tally bytes, blocks;
};

struct heap {
	struct perfetto_tables sent;
	struct map positions; /* in samples, plus one, by pid and stack */
	VEC(struct sample) samples;
	u64 nr_packets;
};

struct perfetto {
	const struct model *model;
	perfetto_write_fn write;
	void *context;
	bool started, failed, finishing, overran;
	u64 time;
	VEC(struct heap) heaps;
	pb_buffer packet, interned, dump;
};

static size_t begin_packet(struct perfetto *perfetto, u32 heap)
{
	size_t message = pb_begin(&perfetto->packet, TRACE_PACKET);

	pb_number(&perfetto->packet, PACKET_TIME, perfetto->time);
	pb_number(&perfetto->packet, PACKET_SEQUENCE, heap + 2);
	return message;
}

static struct mt_text take(pb_buffer *buffer)
{
	struct mt_text bytes = { buffer->at, buffer->count };

	buffer->count = 0;
	return bytes;
}

static void end_packet(struct perfetto *perfetto, size_t message)
{
	struct mt_text bytes;

	pb_end(&perfetto->packet, message);
	bytes = take(&perfetto->packet);
	perfetto->failed = perfetto->failed || perfetto->write(perfetto->context, bytes);
}

/* Dumps are stamped with the coarse clock. Tying it to the trace's at zero changes no time. */
static void put_clocks(struct perfetto *perfetto)
{
	pb_buffer *out = &perfetto->packet;
	size_t packet = begin_packet(perfetto, 0), clocks = pb_begin(out, PACKET_CLOCKS), clock;
	u32 id;

	for (id = MONOTONIC_COARSE; id <= BOOTTIME; id += BOOTTIME - MONOTONIC_COARSE) {
		clock = pb_begin(out, CLOCKS_CLOCK);
		pb_number(out, CLOCK_ID, id);
		pb_number(out, CLOCK_TIME, 0);
		pb_end(out, clock);
	}
	pb_end(out, clocks);
	end_packet(perfetto, packet);
}

static void add_amounts(struct perfetto *perfetto, u32 id, const struct site *site,
			const u64 amounts[4])
{
	u32 pid = site_process(perfetto->model, site)->pid;
	struct heap *heap = vec_reach(&perfetto->heaps, id);
	u64 key = (u64)pid << 32 | site->key.stack;
	struct sample *sample;

	if (!(amounts[ALLOC_OBJECTS] | amounts[ALLOC_SPACE] | amounts[INUSE_SPACE]))
		return;
	if (!map_get(&heap->positions, key)) {
		vec_push(&heap->samples, (struct sample){ pid, site->key.stack });
		map_set(&heap->positions, key, heap->samples.count);
	}
	sample = &heap->samples.at[map_get(&heap->positions, key) - 1];
	sample->blocks.ever += amounts[ALLOC_OBJECTS];
	sample->bytes.ever += amounts[ALLOC_SPACE];
	sample->blocks.live += amounts[INUSE_OBJECTS];
	sample->bytes.live += amounts[INUSE_SPACE];
}

static void add_site(struct perfetto *perfetto, const struct site *site)
{
	u64 values[NR_MEASURES];

	measure_site(perfetto->model, site, values);
	if (site->key.pool) {
		add_amounts(perfetto, FIRST_POOL + site->key.pool - 1, site,
			    &values[POOL_ALLOC_OBJECTS]);
		return;
	}
	add_amounts(perfetto, MALLOC_HEAP, site, values);
	add_amounts(perfetto, MAPPED_HEAP, site,
		    (u64[]){ 0, values[MMAP_SPACE], 0, values[MAPPED_SPACE] });
	add_amounts(perfetto, IDLE_HEAP, site, (u64[]){ 0, 0, 0, values[IDLE_SPACE] });
	if (perfetto->finishing)
		add_amounts(perfetto, PEAK_HEAP, site,
			    (u64[]){ 0, 0, (u64)(site_peak_objects(perfetto->model, site) + 0.5),
				     values[PEAK_SPACE] });
}

/* Neither total may ever fall, so a level that rises and falls is sent as both growing. */
static bool advance(struct tally *tally)
{
	struct tally old = *tally;

	tally->allocated = max(max(old.allocated, old.ever), old.live + old.freed);
	tally->freed = tally->allocated - old.live;
	tally->ever = tally->live = 0;
	return tally->allocated != old.allocated || tally->freed != old.freed;
}

static void put_sample(struct perfetto *perfetto, u32 heap, const struct sample *sample)
{
	pb_buffer *out = &perfetto->dump;
	size_t message = pb_begin(out, DUMP_SAMPLE);

	pb_number(out, SAMPLE_STACK,
		  perfetto_intern_stack(&perfetto->heaps.at[heap].sent, &perfetto->model->catalog,
					sample->stack, &perfetto->interned));
	pb_number(out, heap == PEAK_HEAP ? SAMPLE_MAX : SAMPLE_ALLOCATED, sample->bytes.allocated);
	pb_number(out, heap == PEAK_HEAP ? SAMPLE_MAX_COUNT : SAMPLE_ALLOCATIONS,
		  sample->blocks.allocated);
	if (heap != PEAK_HEAP) {
		pb_number(out, SAMPLE_FREED, sample->bytes.freed);
		pb_number(out, SAMPLE_FREES, sample->blocks.freed);
	}
	pb_end(out, message);
}

static void describe_dump(struct perfetto *perfetto, u32 heap, u32 pid)
{
	static const char *const names[FIRST_POOL] = { "libc.malloc", "libc.malloc.peak", "mmap",
						       "libc.malloc.idle" };
	const struct model *model = perfetto->model;
	autofree char *name =
		heap < FIRST_POOL ?
			format("%s", names[heap]) :
			format("pool.%s", model->catalog.pools.at[heap - FIRST_POOL + 1]);
	pb_buffer *out = &perfetto->dump;

	pb_number(out, DUMP_PID, pid);
	pb_number(out, DUMP_TIME, heap == PEAK_HEAP ? model->peak_time : perfetto->time);
	pb_bytes(out, DUMP_HEAP, text_of(name));
	pb_number(out, DUMP_INTERVAL, model->recording.sample_bytes ?: 1);
	pb_number(out, DUMP_FIRST_INTERVAL, model->recording.sample_bytes ?: 1);
	pb_number(out, DUMP_OVERRAN, perfetto->overran);
}

static void put_profile(struct perfetto *perfetto, u32 id, u32 pid, bool continued)
{
	struct heap *heap = &perfetto->heaps.at[id];
	pb_buffer *out = &perfetto->packet;
	size_t profile, packet = begin_packet(perfetto, id);

	describe_dump(perfetto, id, pid);
	pb_number(out, PACKET_FLAGS, heap->nr_packets ? NEEDS_STATE : STATE_CLEARED);
	pb_bytes(out, PACKET_INTERNED, take(&perfetto->interned));
	profile = pb_begin(out, PACKET_PROFILE);
	pb_bytes(out, PROFILE_DUMP, take(&perfetto->dump));
	pb_number(out, PROFILE_CONTINUED, continued);
	pb_number(out, PROFILE_INDEX, heap->nr_packets++);
	pb_end(out, profile);
	end_packet(perfetto, packet);
}

static int compare_pids(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return compare(a->pid, b->pid) ?: compare(a->stack, b->stack);
}

static void dump_heap(struct perfetto *perfetto, u32 id)
{
	VEC(struct sample) changed = {};
	size_t i, in_packet = 0;

	/* The last dump of an incomplete trace needs samples to carry its flag. */
	vec_for_each(sample, &perfetto->heaps.at[id].samples)
		if (advance(&sample->bytes) + advance(&sample->blocks) ||
		    (perfetto->finishing && perfetto->overran))
			vec_push(&changed, *sample);
	vec_sort(&changed, compare_pids);
	for (i = 0; i < changed.count; i++) {
		bool continued = i + 1 < changed.count &&
				 changed.at[i + 1].pid == changed.at[i].pid;

		put_sample(perfetto, id, &changed.at[i]);
		if (continued && ++in_packet < SAMPLES_PER_PACKET)
			continue;
		put_profile(perfetto, id, changed.at[i].pid, continued);
		in_packet = 0;
	}
	vec_free(&changed);
}

int perfetto_dump(struct perfetto *perfetto, u64 time)
{
	u32 id;

	perfetto->time = time;
	perfetto->overran = !is_complete(perfetto->model);
	if (!perfetto->started)
		put_clocks(perfetto);
	perfetto->started = true;
	vec_for_each(site, &perfetto->model->sites)
		add_site(perfetto, site);
	for (id = 0; id < perfetto->heaps.count; id++)
		dump_heap(perfetto, id);
	return -perfetto->failed;
}

static void put_process_names(struct perfetto *perfetto)
{
	pb_buffer *out = &perfetto->packet;
	size_t packet = begin_packet(perfetto, 0), tree = pb_begin(out, PACKET_PROCESSES), entry;

	vec_for_each(process, &perfetto->model->processes) {
		if (!*(*process)->name)
			continue;
		entry = pb_begin(out, PROCESSES_PROCESS);
		pb_number(out, PROCESS_PID, (*process)->pid);
		pb_bytes(out, PROCESS_NAME, text_of((*process)->name));
		pb_end(out, entry);
	}
	pb_end(out, tree);
	end_packet(perfetto, packet);
}

static void put_symbols(struct perfetto *perfetto)
{
	const struct catalog *catalog = &perfetto->model->catalog;
	VEC(pb_buffer) modules = {};
	size_t packet;
	u32 id;

	for (id = 1; id < catalog->locations.count; id++) {
		const struct location *location = &catalog->locations.at[id];
		bool sent = false;

		vec_for_each(heap, &perfetto->heaps)
			sent |= perfetto_has_location(&heap->sent, id);
		if (sent && location_lines(catalog, location)->line)
			perfetto_put_lines(catalog, location,
					   vec_reach(&modules, location->object));
	}
	vec_for_each(module, &modules) {
		if (!module->count)
			continue;
		perfetto_put_module(catalog, module - modules.at, module);
		packet = begin_packet(perfetto, 0);
		pb_bytes(&perfetto->packet, PACKET_SYMBOLS, take(module));
		end_packet(perfetto, packet);
		vec_free(module);
	}
	vec_free(&modules);
}

struct perfetto *perfetto_create(const struct model *model, perfetto_write_fn write, void *context)
{
	struct perfetto *perfetto = zalloc(sizeof(*perfetto));

	*perfetto = (struct perfetto){ model, write, context };
	return perfetto;
}

int perfetto_finish(struct perfetto *perfetto)
{
	int result;

	perfetto->finishing = true;
	perfetto_dump(perfetto, perfetto->model->recording.ended);
	put_process_names(perfetto);
	put_symbols(perfetto);
	result = -perfetto->failed;

	vec_for_each(heap, &perfetto->heaps) {
		perfetto_tables_free(&heap->sent);
		map_free(&heap->positions);
		vec_free(&heap->samples);
	}
	vec_free(&perfetto->heaps);
	vec_free(&perfetto->packet);
	vec_free(&perfetto->interned);
	vec_free(&perfetto->dump);
	free(perfetto);
	return result;
}
