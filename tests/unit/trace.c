// SPDX-License-Identifier: GPL-2.0-or-later
/* Traces from the writer: whole, cut at every byte, and with every bit flipped. */
#include "fixtures.h"
#include "model/measures.h"
#include "unit.h"

#include <unistd.h>

/* Added up from sample_events. */
static const u64 sample_totals[NR_MEASURES] = {
	[ALLOC_OBJECTS] = 5,
	[ALLOC_SPACE] = 100 + 200 + 64 + 300 + 50,
	[INUSE_OBJECTS] = 3,
	[INUSE_SPACE] = 64 + 300 + 50,
	[PEAK_SPACE] = 200 + 64 + 300,
	[MMAP_SPACE] = 0x4000 + 0x3000 + 0x2000,
	[MAPPED_SPACE] = 0x1000 + 0x3000 + 0x2000,
	[PAGE_FAULTS] = 64,
	[SAMPLES] = 1,
	[CPU_TIME] = 1000,
	[TOUCHED_SPACE] = 128,
	[IDLE_SPACE] = 32,
	[POOL_ALLOC_OBJECTS] = 5,
	[POOL_ALLOC_SPACE] = 80,
	[POOL_INUSE_OBJECTS] = 1,
	[POOL_INUSE_SPACE] = 16,
	[SWAPPED_SPACE] = 64,
	[TOUCHED_MAPPED_SPACE] = 4096,
	[LOST_OBJECTS] = 1,
	[LOST_SPACE] = 64,
};

static int read_bytes(const u8 *bytes, size_t size, struct sink *sink)
{
	struct input input;
	int result;

	open_bytes(&input, bytes, size);
	result = trace_read(&input, sink);
	input_close(&input);
	return result;
}

static void add_up(const struct model *model, u64 totals[NR_MEASURES])
{
	u64 values[NR_MEASURES];

	vec_for_each(site, &model->sites) {
		measure_site(model, site, values);
		for (int i = 0; i < NR_MEASURES; i++)
			totals[i] += values[i];
	}
}

static bool has_sample_totals(const struct model *model)
{
	u64 totals[NR_MEASURES] = {};

	add_up(model, totals);
	return !memcmp(totals, sample_totals, sizeof(totals));
}

static const unsigned int compressions[] = { 0, OUTPUT_ZSTD, OUTPUT_GZIP };

TEST_EACH(a_whole_trace_gives_its_totals, ARRAY_SIZE(compressions))
{
	byte_list trace = sample_trace(compressions[run], NULL);
	struct model *model = model_create();

	expect_equal(read_bytes(trace.at, trace.count, &model->sink), 0);
	expect(is_complete(model));
	expect(has_sample_totals(model));
	expect_string(model->recording.command, "./server --fast");
	expect_string(said(), "");
	model_free(model);
	vec_free(&trace);
}

/* Expects the start of the sample, and then a notice of the cut. */
struct follower {
	struct sink sink;
	size_t events;
	bool started, told;
};

static int follow(struct sink *sink, const struct mt_event *event)
{
	struct follower *follower = container_of(sink, struct follower, sink);

	expect(!follower->told);
	expect_equal(event->type == MT_TRACE, !follower->started);
	follower->started = true;
	if (event->type == MT_NOTICE && event->arg.notice.incomplete) {
		follower->told = true;
	} else if (event->time && event->type != MT_END) {
		expect(follower->events < nr_sample_events);
		expect(is_same_event(event, &sample_events[follower->events++]));
	}
	return 0;
}

static size_t events_before_cut(const byte_list *trace, size_t size)
{
	struct follower follower = { .sink.put = follow };

	expect_that(!read_bytes(trace->at, size, &follower.sink), "cut at %zu: %s", size, said());
	expect_that(follower.told, "a cut at %zu went unnoticed", size);
	return follower.events;
}

/* The flush after each event adds a checksum record, so the event itself ends before that. */
#define CHECKSUM_BYTES 40

TEST(a_cut_trace_gives_each_whole_event)
{
	autofree u64 *flushed_at = zalloc(nr_sample_events * sizeof(u64));
	byte_list trace = sample_trace(0, flushed_at);
	size_t whole = 0;

	for (size_t size = 1; size < trace.count; size++) {
		whole += whole < nr_sample_events && size == flushed_at[whole] - CHECKSUM_BYTES;
		expect_equal(events_before_cut(&trace, size), whole);
	}
	vec_free(&trace);
}

TEST(a_cut_zstd_trace_gives_all_that_was_flushed)
{
	autofree u64 *flushed_at = zalloc(nr_sample_events * sizeof(u64));
	byte_list trace = sample_trace(OUTPUT_ZSTD, flushed_at);
	size_t flushed = 0;

	for (size_t size = 1; size < trace.count; size++) {
		flushed += flushed < nr_sample_events && size == flushed_at[flushed];
		expect(events_before_cut(&trace, size) >= flushed);
	}
	vec_free(&trace);
}

/* Without its magic, its provider or its version, a file cannot be known to be a damaged trace. */
static bool explains_refusal(const char *message, size_t offset)
{
	if (offset < 3 * sizeof(u64) &&
	    (strstr(message, "is not a trace") || strstr(message, "another tool's")))
		return true;
	return strstr(message, "is damaged at offset") || strstr(message, "has schema version");
}

static void expect_no_silent_change(struct input *input, size_t bit)
{
	struct model *model = model_create();

	if (trace_read(input, &model->sink)) {
		const char *message = said();

		expect_that(explains_refusal(message, bit / 8), "bit %zu: %s", bit, message);
	} else {
		expect_that(!is_complete(model) || has_sample_totals(model),
			    "bit %zu changed the totals silently", bit);
	}
	model_free(model);
}

static void flip_bit(int fd, byte_list *trace, size_t bit)
{
	trace->at[bit / 8] ^= 1 << bit % 8;
	expect(pwrite(fd, &trace->at[bit / 8], 1, (off_t)(bit / 8)) == 1);
}

/* One input is rewound each time, since the sanitizer makes a new one cost more than the read. */
TEST(no_flipped_bit_changes_the_totals_silently)
{
	byte_list trace = sample_trace(0, NULL);
	struct input input;
	int fd = open_bytes(&input, trace.at, trace.count);

	for (size_t bit = 0; bit < 8 * trace.count; bit++) {
		flip_bit(fd, &trace, bit);
		input.size = input.offset = lseek(fd, 0, SEEK_SET);
		expect_no_silent_change(&input, bit);
		flip_bit(fd, &trace, bit);
	}
	input_close(&input);
	vec_free(&trace);
}

#define LONG_TRACE_BLOCKS 30000ULL

/* Longer than any buffer, and with more threads than FXT's table holds. */
static byte_list long_trace(unsigned int flags)
{
	struct output output;
	int fd = open_memory_output(&output, flags);
	autofree struct trace_writer *writer = trace_writer_create(&output);

	sink_put(&writer->sink, &sample_events[0]);
	for (u64 i = 1; i <= LONG_TRACE_BLOCKS; i++) {
		struct mt_event event = { MT_MALLOC, 1 + i % 2, i % 1000, 1000 + i };

		event.arg.heap.address = random_word() | 1;
		event.arg.heap.size = event.tid;
		sink_put(&writer->sink, &event);
	}
	expect(!trace_writer_finish(writer, 0) && !output_close(&output, true));
	return take_file(fd);
}

TEST_EACH(a_long_trace_keeps_each_event_with_its_thread, ARRAY_SIZE(compressions))
{
	byte_list trace = long_trace(compressions[run]);
	struct model *model = model_create();

	expect_equal(read_bytes(trace.at, trace.count, &model->sink), 0);
	expect(is_complete(model));
	expect_equal(model->sites.count, 1000);
	vec_for_each(site, &model->sites) {
		expect_equal(site_process(model, site)->pid, 1 + site->key.tid % 2);
		expect_equal(site->live, LONG_TRACE_BLOCKS / 1000 * site->key.tid);
	}
	model_free(model);
	vec_free(&trace);
}

TEST_EACH(damage_within_a_long_trace_is_refused, ARRAY_SIZE(compressions))
{
	byte_list trace = long_trace(compressions[run]);
	struct model *model = model_create();

	memset(trace.at + trace.count / 2, 0x55, 64);
	expect_equal(read_bytes(trace.at, trace.count, &model->sink), -1);
	expect_within(said(), "offset");
	model_free(model);
	vec_free(&trace);
}
