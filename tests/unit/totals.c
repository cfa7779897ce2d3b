// SPDX-License-Identifier: GPL-2.0-or-later
/* A trace without events against the model that it was written from, and damage to its records. */
#include "export/totals.h"
#include "analysis/summary.h"
#include "fixtures.h"
#include "formats/packed.h"
#include "model/checkpoint.h"
#include "model/fold.h"
#include "unit.h"

#include <zstd.h>

#define NR_EVENTS 20000
#define NOW 5000
#define KEPT ((struct kept_processes){ .count = 5, .sites = 1000 })

static void history_create(struct history *history)
{
	history_init_folding(history, model_create(), false);
}

static void history_destroy(struct history *history)
{
	model_free((struct model *)history->model);
	history_free(history);
}

static void feed(struct history *history, const struct mt_event *event)
{
	sink_put((struct sink *)&history->model->sink, event);
	history_put(history, event);
}

static int read_into(struct history *history, const void *bytes, size_t size)
{
	struct input input;
	struct tee tee;
	int result;

	history_create(history);
	open_bytes(&input, bytes, size);
	result = trace_read(&input,
			    join_sinks(&tee, (struct sink *)&history->model->sink, &history->sink));
	input_close(&input);
	return result;
}

static byte_list write_packed(const struct history *history)
{
	struct output output;
	int fd = open_memory_output(&output, 0);
	autofree struct trace_writer *writer = trace_writer_create(&output);
	struct sink *packer = packer_create(&writer->sink, PACK_QUICKLY);

	expect(!totals_write(history, packer) && !write_live_sizes(history->model, packer));
	expect(!checkpoint_end_timeline(history->model, packer) && !packer_finish(packer));
	expect(!trace_writer_finish(writer, history->model->recording.ended));
	expect(!output_close(&output, true));
	return take_file(fd);
}

/* Few pids, so that each is used again and again, by folded processes too. */
static struct mt_event random_event(u64 time)
{
	static const enum mt_type types[] = { MT_MALLOC, MT_FREE, MT_MMAP, MT_MUNMAP, MT_FAULT };
	struct mt_event event = { types[random_below(ARRAY_SIZE(types))], .time = time };

	event.pid = 1 + random_below(3);
	event.tid = event.pid + 10 * random_below(3);
	event.arg.heap.stack = random_below(3);
	event.arg.heap.address = PAGE_BYTES * (1 + random_below(20));
	event.arg.heap.size = 1 + random_below(9000);
	if (!random_below(10))
		return (struct mt_event){ random_below(2) ? MT_EXIT : MT_EXEC, event.pid, event.pid,
					  time };
	if (!random_below(10))
		return (struct mt_event){ MT_RSS, event.pid, event.pid, time,
					  .arg.rss = { random_below(99), 1, 2, random_below(9) } };
	return event;
}

static void record_sample(struct history *history)
{
	history_create(history);
	for (size_t i = 0; i < nr_sample_events; i++)
		feed(history, &sample_events[i]);
}

static void record_after_sample(struct history *history, const struct mt_event *events,
				size_t count)
{
	record_sample(history);
	for (size_t i = 0; i < count; i++)
		feed(history, &events[i]);
}

static void sum_levels(const struct history *history, enum series series, s64 sums[MAX_MOMENTS])
{
	size_t count = max(history->model->sites.count, history->model->processes.count);
	autofree u32 *all_to_first = zalloc(count * sizeof(*all_to_first));
	track_list tracks = history_tracks(history, series, all_to_first);

	track_levels(&tracks, 0, sums);
	tracks_free(&tracks);
}

static void expect_same_timeline(const struct history *got, const struct history *wanted)
{
	expect_equal(got->moments.count, wanted->moments.count);
	for (enum series series = 0; series <= SERIES_SWAP; series++) {
		s64 got_sums[MAX_MOMENTS], wanted_sums[MAX_MOMENTS];

		sum_levels(got, series, got_sums);
		sum_levels(wanted, series, wanted_sums);
		for (size_t i = 0; i < wanted->moments.count; i++) {
			expect_equal(got->moments.at[i].time, wanted->moments.at[i].time);
			expect_equal(got->moments.at[i].is_oom_kill,
				     wanted->moments.at[i].is_oom_kill);
			expect_that(got_sums[i] == wanted_sums[i], "series %d differs at %zu",
				    series, i);
		}
	}
}

static void expect_same_totals(const struct model *got, const struct model *wanted)
{
	struct summary got_sums, wanted_sums;

	summary_init(&got_sums, got, NULL);
	summary_init(&wanted_sums, wanted, NULL);
	for (unsigned int i = 0; i < NR_COLUMNS; i++)
		expect_equal(got_sums.totals[i], wanted_sums.totals[i]);
	expect_equal(got->processes.count, wanted->processes.count);
	expect_equal(got->heap, wanted->heap);
	expect_equal(got->mapped, wanted->mapped);
	expect_equal(got->peak_heap, wanted->peak_heap);
	expect_equal(got->peak_time, wanted->peak_time);
	expect_equal(is_complete(got), is_complete(wanted));
	summary_free(&got_sums);
	summary_free(&wanted_sums);
}

/* This destroys @recorded. */
static void expect_round_trip(struct history *recorded)
{
	byte_list trace = write_packed(recorded);
	struct history restored;

	expect_that(!read_into(&restored, trace.at, trace.count), "refused: %s", said());
	expect_same_totals(restored.model, recorded->model);
	expect_same_timeline(&restored, recorded);
	history_destroy(recorded);
	history_destroy(&restored);
	vec_free(&trace);
}

/* Odd runs fold. The others are large enough for several packed runs. */
TEST_EACH(totals_and_timeline_survive_a_trace_without_events, 4)
{
	struct history recorded;

	seed_random(run);
	record_sample(&recorded);
	for (u64 i = 1; i <= NR_EVENTS; i++) {
		struct mt_event event = random_event(i * MILLISECOND / 10);

		feed(&recorded, &event);
		if (run % 2 && i % 500 == 0)
			fold_ended_processes((struct model *)recorded.model, KEPT);
	}
	expect_round_trip(&recorded);
}

TEST(a_child_of_vfork_keeps_its_samples)
{
	static const struct mt_event events[] = {
		{ MT_FORK, 400, 400, 10 * MILLISECOND, .arg.fork = { 100, true } },
		{ MT_FAULT, 400, 400, 20 * MILLISECOND, .arg.stack = 1 },
		{ MT_MALLOC, 400, 400, 30 * MILLISECOND, .arg.heap = { 1, 0x9000, 70 } },
		{ MT_EXEC, 400, 400, 40 * MILLISECOND },
		{ MT_EXIT, 100, 100, 50 * MILLISECOND },
	};
	struct history recorded;

	record_after_sample(&recorded, events, ARRAY_SIZE(events));
	expect_round_trip(&recorded);
}

/* Without the module, a kill has the time of the victim's exit. */
TEST(moments_at_the_time_of_a_kill_keep_their_order)
{
	static const struct mt_event events[] = {
		{ MT_EXEC, 400, 400, 10 * MILLISECOND },
		{ MT_MALLOC, 400, 400, 50 * MILLISECOND, .arg.heap = { 1, 0x9000, 70 } },
		{ MT_OOM, 400, 400, 50 * MILLISECOND },
		{ MT_EXIT, 400, 400, 50 * MILLISECOND },
	};
	struct history recorded;

	record_after_sample(&recorded, events, ARRAY_SIZE(events));
	expect_round_trip(&recorded);
}

struct moment_watcher {
	struct sink sink;
	struct model *model;
	s64 live; /* at the last moment */
};

static int watch_moments(struct sink *sink, const struct mt_event *event)
{
	struct moment_watcher *watcher = container_of(sink, struct moment_watcher, sink);

	sink_put(&watcher->model->sink, event);
	if (event->type != MT_MOMENT)
		return 0;
	watcher->live = 0;
	vec_for_each(site, &watcher->model->sites)
		watcher->live += site->key.tid == 400 ? site->live : 0;
	return 0;
}

/* Perfetto would take the fall for frees, and the totals that follow it for more allocations. */
TEST(a_moment_at_an_exit_shows_no_frees)
{
	static const struct mt_event events[] = {
		{ MT_EXEC, 400, 400, 10 * MILLISECOND },
		{ MT_MALLOC, 400, 400, 30 * MILLISECOND, .arg.heap = { 1, 0x9000, 70 } },
		{ MT_EXIT, 400, 400, 50 * MILLISECOND },
	};
	struct moment_watcher watcher = { { watch_moments }, model_create() };
	struct history recorded;
	struct input input;
	byte_list trace;

	record_after_sample(&recorded, events, ARRAY_SIZE(events));
	expect_equal(recorded.moments.at[recorded.moments.count - 1].time, 50 * MILLISECOND);
	trace = write_packed(&recorded);
	open_bytes(&input, trace.at, trace.count);
	expect(!trace_read(&input, &watcher.sink));
	expect_equal(watcher.live, 70);
	input_close(&input);
	model_free(watcher.model);
	history_destroy(&recorded);
	vec_free(&trace);
}

TEST(a_trace_without_events_that_is_cut_anywhere_is_incomplete)
{
	struct history recorded, restored;
	byte_list trace;

	record_sample(&recorded);
	trace = write_packed(&recorded);
	for (size_t size = sizeof(u64); size < trace.count; size += 3 * sizeof(u64)) {
		expect(!read_into(&restored, trace.at, size) && !is_complete(restored.model));
		history_destroy(&restored);
	}
	history_destroy(&recorded);
	vec_free(&trace);
}

static word_list begin_trace(void)
{
	word_list trace = bare_preamble();

	add_event(&trace, &sample_events[0]);
	return trace;
}

static void add_piece(word_list *trace, const void *bytes, size_t size, bool is_last)
{
	add_event(trace, &(struct mt_event){ MT_PACKED, .time = NOW, .arg.packed.is_last = is_last,
					     .text = { { bytes, size } } });
}

/* These two free their words. */
static void expect_damage(word_list *trace, const char *problem)
{
	struct history history;

	expect_that(read_into(&history, trace->at, trace->count * sizeof(u64)), "accepted: %s",
		    problem);
	expect_within(said(), problem);
	history_destroy(&history);
	vec_free(trace);
}

static void expect_damaged_run(word_list *run, size_t size, const char *problem)
{
	word_list trace = begin_trace();
	u8 frame[MAX_TEXT_BYTES];

	add_piece(&trace, frame, ZSTD_compress(frame, sizeof(frame), run->at, size, 1), true);
	expect_damage(&trace, problem);
	vec_free(run);
}

/* clang-format off */
static const struct {
	struct mt_event event;
	const char *problem;
} bad_events[] = {
	{ { MT_PACKED, .time = NOW }, "does not belong in a packed run" },
	{ { MT_END, .time = NOW }, "does not belong in a packed run" },
	{ { MT_MOMENT, .time = NOW - 1 }, "a time is out of order" },
	{ { MT_HOLD, .time = NOW }, "belongs in a ring" },
	{ { MT_SAVED_PEAKS, .time = NOW, .arg.stack = 1 }, "undefined stack" },
	{ { MT_LEVELS, .time = NOW, .text = { ITEMS(struct site_change, { 1, 0, 8 }) } }, "undefined stack" },
	{ { MT_LEVELS, .time = NOW, .text = { ITEMS(struct site_change, { 0, 1, 8 }) } }, "undefined stack or pool" },
};
/* clang-format on */

TEST_EACH(packed_events_are_checked_like_others, ARRAY_SIZE(bad_events))
{
	word_list words = {};

	add_event(&words, &bad_events[run].event);
	expect_damaged_run(&words, words.count * sizeof(u64), bad_events[run].problem);
}

TEST(a_packed_run_must_be_whole_records_within_the_limit)
{
	const struct mt_event moment = { MT_MOMENT, .time = NOW };
	word_list words = {};

	add_event(&words, &moment);
	expect_damaged_run(&words, (words.count - 1) * sizeof(u64), "does not fit the packed run");
	add_event(&words, &moment);
	expect_damaged_run(&words, words.count * sizeof(u64) - 1, "whole words");
	ADD_WORDS(&words, 0);
	expect_damaged_run(&words, sizeof(u64), "does not fit the packed run");
	vec_extend(&words, MAX_RUN_WORDS + 1);
	expect_damaged_run(&words, words.count * sizeof(u64), "512 KiB at most");
}

TEST(a_packed_frame_must_be_zstd_within_the_limit)
{
	static const u8 noise[MAX_TEXT_BYTES] = "noise";
	word_list trace = begin_trace();

	add_piece(&trace, noise, sizeof(noise), true);
	expect_damage(&trace, "do not decompress");
	trace = begin_trace();
	for (size_t size = 0; size <= MAX_FRAME_BYTES; size += sizeof(noise))
		add_piece(&trace, noise, sizeof(noise), false);
	expect_damage(&trace, "over the limit of 512 KiB");
}
