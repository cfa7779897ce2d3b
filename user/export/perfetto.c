// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Perfetto keeps a running total for each process and stack of a sequence, and
 * not for each heap, so every heap has a sequence of its own.
 */
#include "export/perfetto.h"
#include "export/perfetto_heaps.h"
#include "export/perfetto_processes.h"
#include "export/perfetto_tables.h"

/* Field numbers in Perfetto's messages. Each enum is one message. */
enum { TRACE_PACKET = 1 };
enum {
	PACKET_PROCESSES = 2,
	PACKET_CLOCKS = 6,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_PROFILE = 37,
	PACKET_SYMBOLS = 61,
};
enum { CLOCKS_CLOCK = 1 };
enum { CLOCK_ID = 1, CLOCK_TIME = 2 };
enum { PROFILE_DUMP = 5, PROFILE_CONTINUED = 6, PROFILE_INDEX = 7 };
enum {
	DUMP_PID = 1,
	DUMP_SAMPLE = 2,
	DUMP_OVERRAN = 7,
	DUMP_TIME = 9,
	DUMP_HEAP = 11,
	DUMP_INTERVAL = 12,
	DUMP_FIRST_INTERVAL = 13,
};
enum {
	SAMPLE_STACK = 1,
	SAMPLE_ALLOCATED = 2,
	SAMPLE_FREED = 3,
	SAMPLE_ALLOCATIONS = 5,
	SAMPLE_FREES = 6,
	SAMPLE_MAX = 8,
	SAMPLE_MAX_COUNT = 9,
};

/* Values of PACKET_FLAGS, and of CLOCK_ID. */
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };
enum { MONOTONIC_COARSE = 4, BOOTTIME = 6 };

/* The id of heap 0's sequence, which also carries the packets that belong to no heap. */
#define FIRST_SEQUENCE 2
#define SAMPLES_PER_PACKET 1000

struct sequence {
	struct perfetto_tables sent;
	u64 nr_profiles;
};

struct perfetto {
	const struct model *model;
	perfetto_write_fn write;
	void *context;
	bool started, failed;
	bool is_incomplete;
	u64 time; /* of the dump */
	perfetto_heap_list heaps;
	struct perfetto_processes processes;
	VEC(struct sequence) sequences; /* by heap */
	/* A profile's packet is put together from the other two, which fill side by side. */
	pb_buffer packet, interned, dump;
};

static size_t begin_packet(struct perfetto *perfetto, u32 heap)
{
	size_t message = pb_begin(&perfetto->packet, TRACE_PACKET);

	pb_number(&perfetto->packet, PACKET_TIME, perfetto->time);
	pb_number(&perfetto->packet, PACKET_SEQUENCE, FIRST_SEQUENCE + heap);
	return message;
}

/* Empties @buffer. The bytes are valid until it is written to again. */
static struct mt_text take_bytes(pb_buffer *buffer)
{
	struct mt_text bytes = { buffer->at, buffer->count };

	buffer->count = 0;
	return bytes;
}

static void end_packet(struct perfetto *perfetto, size_t message)
{
	struct mt_text bytes;

	pb_end(&perfetto->packet, message);
	bytes = take_bytes(&perfetto->packet);
	if (!perfetto->failed && perfetto->write(perfetto->context, bytes))
		perfetto->failed = true;
}

static void put_clock_at_zero(pb_buffer *out, unsigned int id)
{
	size_t clock = pb_begin(out, CLOCKS_CLOCK);

	pb_number(out, CLOCK_ID, id);
	pb_number(out, CLOCK_TIME, 0);
	pb_end(out, clock);
}

/*
 * Perfetto reads a dump's time on the coarse monotonic clock, and converts it to boot time. With
 * both clocks at zero together, the conversion changes nothing.
 */
static void put_clocks(struct perfetto *perfetto)
{
	pb_buffer *out = &perfetto->packet;
	size_t packet = begin_packet(perfetto, 0);
	size_t clocks = pb_begin(out, PACKET_CLOCKS);

	put_clock_at_zero(out, MONOTONIC_COARSE);
	put_clock_at_zero(out, BOOTTIME);
	pb_end(out, clocks);
	end_packet(perfetto, packet);
}

static void put_sample(struct perfetto *perfetto, u32 heap, const struct heap_sample *sample)
{
	struct perfetto_tables *sent = &perfetto->sequences.at[heap].sent;
	u64 stack = perfetto_intern_stack(sent, &perfetto->model->catalog, sample->stack,
					  &perfetto->interned);
	pb_buffer *out = &perfetto->dump;
	size_t message = pb_begin(out, DUMP_SAMPLE);

	pb_number(out, SAMPLE_STACK, stack);
	if (heap == PEAK_HEAP) {
		pb_number(out, SAMPLE_MAX, sample->bytes.allocated);
		pb_number(out, SAMPLE_MAX_COUNT, sample->blocks.allocated);
	} else {
		pb_number(out, SAMPLE_ALLOCATED, sample->bytes.allocated);
		pb_number(out, SAMPLE_ALLOCATIONS, sample->blocks.allocated);
		pb_number(out, SAMPLE_FREED, sample->bytes.freed);
		pb_number(out, SAMPLE_FREES, sample->blocks.freed);
	}
	pb_end(out, message);
}

static void describe_dump(struct perfetto *perfetto, u32 heap, u32 pid)
{
	const struct model *model = perfetto->model;
	autofree char *name = perfetto_heap_name(&model->catalog, heap);
	u64 sampling_interval = max(model->recording.sample_bytes, 1);
	pb_buffer *out = &perfetto->dump;

	pb_number(out, DUMP_PID, perfetto_pid(&perfetto->processes, heap, pid));
	pb_number(out, DUMP_TIME, heap == PEAK_HEAP ? model->peak_time : perfetto->time);
	pb_bytes(out, DUMP_HEAP, text_of(name));
	pb_number(out, DUMP_INTERVAL, sampling_interval);
	pb_number(out, DUMP_FIRST_INTERVAL, sampling_interval);
	pb_number(out, DUMP_OVERRAN, perfetto->is_incomplete);
}

/* Send the samples so far. It is @continued if the next packet has more of the same process. */
static void put_profile(struct perfetto *perfetto, u32 heap, u32 pid, bool continued)
{
	struct sequence *sequence = &perfetto->sequences.at[heap];
	pb_buffer *out = &perfetto->packet;
	size_t packet = begin_packet(perfetto, heap);
	size_t profile;

	describe_dump(perfetto, heap, pid);
	pb_number(out, PACKET_FLAGS, sequence->nr_profiles ? NEEDS_STATE : STATE_CLEARED);
	pb_bytes(out, PACKET_INTERNED, take_bytes(&perfetto->interned));
	profile = pb_begin(out, PACKET_PROFILE);
	pb_bytes(out, PROFILE_DUMP, take_bytes(&perfetto->dump));
	pb_number(out, PROFILE_CONTINUED, continued);
	pb_number(out, PROFILE_INDEX, sequence->nr_profiles);
	pb_end(out, profile);
	end_packet(perfetto, packet);
	sequence->nr_profiles++;
}

static void dump_heap(struct perfetto *perfetto, u32 heap, bool all_samples)
{
	heap_sample_list samples = perfetto_heap_take(&perfetto->heaps.at[heap], all_samples);
	size_t in_packet = 0;
	size_t i;

	vec_reach(&perfetto->sequences, heap);
	for (i = 0; i < samples.count; i++) {
		u32 pid = samples.at[i].pid;
		bool pid_has_more = i + 1 < samples.count && samples.at[i + 1].pid == pid;

		put_sample(perfetto, heap, &samples.at[i]);
		in_packet++;
		if (!pid_has_more || in_packet == SAMPLES_PER_PACKET) {
			put_profile(perfetto, heap, pid, pid_has_more);
			in_packet = 0;
		}
	}
	vec_free(&samples);
}

static void dump_heaps(struct perfetto *perfetto, u64 time, bool is_last)
{
	u32 heap;

	perfetto->time = time;
	perfetto->is_incomplete = !is_complete(perfetto->model);
	if (!perfetto->started)
		put_clocks(perfetto);
	perfetto->started = true;
	perfetto_heaps_read(&perfetto->heaps, perfetto->model, is_last);
	/* Only a dump with samples can carry DUMP_OVERRAN, so then the last one repeats them all. */
	for (heap = 0; heap < perfetto->heaps.count; heap++)
		dump_heap(perfetto, heap, is_last && perfetto->is_incomplete);
}

int perfetto_dump(struct perfetto *perfetto, u64 time)
{
	dump_heaps(perfetto, time, false);
	return perfetto->failed ? -1 : 0;
}

static void put_process_names(struct perfetto *perfetto)
{
	pb_buffer *out = &perfetto->packet;
	size_t packet = begin_packet(perfetto, 0);
	size_t processes = pb_begin(out, PACKET_PROCESSES);

	perfetto_put_processes(&perfetto->processes, perfetto->model, out);
	pb_end(out, processes);
	end_packet(perfetto, packet);
}

static bool was_location_sent(const struct perfetto *perfetto, u32 location)
{
	vec_for_each(sequence, &perfetto->sequences)
		if (perfetto_has_location(&sequence->sent, location))
			return true;
	return false;
}

/* @symbols has the lines of the object's locations. */
static void put_object_symbols(struct perfetto *perfetto, u32 object, pb_buffer *symbols)
{
	size_t packet = begin_packet(perfetto, 0);

	perfetto_put_module(&perfetto->model->catalog, object, symbols);
	pb_bytes(&perfetto->packet, PACKET_SYMBOLS, take_bytes(symbols));
	end_packet(perfetto, packet);
}

static void put_symbols(struct perfetto *perfetto)
{
	const struct catalog *catalog = &perfetto->model->catalog;
	VEC(pb_buffer) symbols = {}; /* by object */
	u32 id;

	for (id = 1; id < catalog->locations.count; id++) {
		const struct location *location = &catalog->locations.at[id];

		if (was_location_sent(perfetto, id) && location_lines(catalog, location)->line)
			perfetto_put_lines(catalog, location,
					   vec_reach(&symbols, location->object));
	}
	for (id = 0; id < symbols.count; id++) {
		if (symbols.at[id].count)
			put_object_symbols(perfetto, id, &symbols.at[id]);
		vec_free(&symbols.at[id]);
	}
	vec_free(&symbols);
}

struct perfetto *perfetto_create(const struct model *model, perfetto_write_fn write, void *context)
{
	struct perfetto *perfetto = zalloc(sizeof(*perfetto));

	perfetto->model = model;
	perfetto->write = write;
	perfetto->context = context;
	return perfetto;
}

static void perfetto_free(struct perfetto *perfetto)
{
	perfetto_heaps_free(&perfetto->heaps);
	perfetto_processes_free(&perfetto->processes);
	vec_for_each(sequence, &perfetto->sequences)
		perfetto_tables_free(&sequence->sent);
	vec_free(&perfetto->sequences);
	vec_free(&perfetto->packet);
	vec_free(&perfetto->interned);
	vec_free(&perfetto->dump);
	free(perfetto);
}

int perfetto_finish(struct perfetto *perfetto)
{
	bool failed;

	dump_heaps(perfetto, perfetto->model->recording.ended, true);
	put_process_names(perfetto);
	put_symbols(perfetto);
	failed = perfetto->failed;
	perfetto_free(perfetto);
	return failed ? -1 : 0;
}
