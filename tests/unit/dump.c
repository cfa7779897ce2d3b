// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/dump.h"
#include "fxt_vectors.h"
#include "unit.h"

#define PREAMBLE_LINES 4
#define PREAMBLE_BYTES 64

/* In JSON, with ' for each double quote. */
static char *dump_bytes(const void *bytes, size_t size, bool json, int wanted)
{
	struct input input;
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	open_bytes(&input, bytes, size);
	expect_that(dump_fxt(&input, out, json) == wanted, "wrong result; it said: %s", said());
	input_close(&input);
	fclose(out);
	for (char *quote = text; json && (quote = strchr(quote, '"'));)
		*quote = '\'';
	return text;
}

/* Frees @words. */
static char *dump_words(word_list *words, bool json, int wanted)
{
	char *text = dump_bytes(words->at, words->count * sizeof(u64), json, wanted);

	vec_free(words);
	return text;
}

static const char *skip_lines(const char *text, size_t count)
{
	for (; count; count--) {
		text = strchr(text, '\n');
		expect_that(text, "%zu lines are missing", count);
		text++;
	}
	return text;
}

/* The vector as a record of @count words, with zeros for any that it lacks. */
static char *dump_vector(const struct fxt_vector *vector, u64 count, bool json, int wanted)
{
	word_list words = vector_preamble();

	ADD_WORDS(&words, (vector->words[0] & ~0xfff0ULL) | count << 4);
	add_words(&words, vector->words + 1, count - 1);
	return dump_words(&words, json, wanted);
}

TEST(each_record_is_one_line)
{
	for (const struct fxt_vector *v = fxt_vectors; v < fxt_vectors + nr_fxt_vectors; v++) {
		autofree char *json = dump_vector(v, fxt_words(v->words[0]), true, 0);
		autofree char *text = dump_vector(v, fxt_words(v->words[0]), false, 0);
		autofree char *wanted =
			format("{'offset': %d, 'record': %s}\n", PREAMBLE_BYTES, v->json);

		expect_string(skip_lines(json, PREAMBLE_LINES), wanted);
		expect_string(skip_lines(text, PREAMBLE_LINES + 1), "");
	}
}

TEST(extra_words_are_passed_over)
{
	for (const struct fxt_vector *v = fxt_vectors; v < fxt_vectors + nr_fxt_vectors; v++) {
		autofree char *json = dump_vector(v, fxt_words(v->words[0]) + 2, true, 0);

		if (!strstr(v->json, "'unknown'"))
			expect_within(json, v->json);
	}
}

TEST(a_shortened_record_is_damage_and_prints_nothing)
{
	for (const struct fxt_vector *v = fxt_vectors; v < fxt_vectors + nr_fxt_vectors; v++) {
		for (size_t count = 1; count < fxt_words(v->words[0]); count++) {
			autofree char *json = dump_vector(v, count, true, -1);

			expect_string(skip_lines(json, PREAMBLE_LINES), "");
			expect_within(said(), "FILE is damaged at offset 64");
		}
	}
}

TEST(an_argument_stays_within_its_own_size)
{
	for (u64 size = 0; size <= 1; size++) {
		struct fxt_vector vector = { { fxt_event_header(FXT_INSTANT, 4, 1, 1, 0, 0), 500,
					       FXT_ARG_UINT64 | size << 4, 7 } };

		free(dump_vector(&vector, 4, true, -1));
	}
}

static void switch_to(word_list *words, enum fxt_metadata_type how, u64 provider)
{
	ADD_WORDS(words, 1 << 4 | how << 16 | provider << 20);
}

static void add_instant(word_list *words, u64 ticks)
{
	ADD_WORDS(words, fxt_event_header(FXT_INSTANT, 2, 0, 1, 0, 2), ticks);
}

TEST(each_provider_has_its_own_tables_and_tick_rate)
{
	word_list words = vector_preamble();
	autofree char *text = NULL;

	switch_to(&words, FXT_PROVIDER_INFO, 7);
	ADD_WORDS(&words, fxt_header(FXT_INITIALIZATION, 2), 1000);
	ADD_WORDS(&words, fxt_header(FXT_STRING, 2) | 2 << 16 | 1ULL << 32, 'm');
	ADD_WORDS(&words, fxt_header(FXT_THREAD, 3) | 1 << 16, 20, 21);
	switch_to(&words, FXT_PROVIDER_SECTION, 0);
	add_instant(&words, 1);
	switch_to(&words, FXT_PROVIDER_SECTION, 7);
	switch_to(&words, FXT_PROVIDER_EVENT, 0);
	add_instant(&words, 2);
	switch_to(&words, FXT_PROVIDER_INFO, 7);
	add_instant(&words, 3);
	text = dump_words(&words, false, 0);
	expect_within(text,
		      " event instant time=1 pid=10 tid=11 category=\"\" name=\"n\" args={}\n");
	expect_within(text, " time=2000000 pid=20 tid=21 category=\"\" name=\"m\" ");
	expect_within(text,
		      " time=3 undefined_thread=1 category=\"\" name=\"[undefined string 2]\" ");
}

TEST(ticks_are_shown_when_they_make_no_time)
{
	static const u64 rates[] = { 3 * SECOND, 1, 0 };
	word_list words = vector_preamble();
	autofree char *text = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
		ADD_WORDS(&words, fxt_header(FXT_INITIALIZATION, 2), rates[i]);
		add_instant(&words, 3000000000000000000 + i);
	}
	text = dump_words(&words, false, 0);
	expect_within(text, " time=1000000000000000000 ");
	expect_within(text, " ticks=3000000000000000001 ");
	expect_within(text, " ticks=3000000000000000002 ");
}

TEST(a_blob_larger_than_the_window_shows_its_start)
{
	const u64 count = INPUT_WINDOW / 2;
	word_list words = vector_preamble();
	autofree char *text = NULL;

	ADD_WORDS(&words, FXT_LARGE | (3 + count) << 4 | 1ULL << 40, 0, count * sizeof(u64));
	*vec_extend(&words, count) = 0xcdab;
	add_instant(&words, 9);
	text = dump_words(&words, false, 0);
	expect_within(text, " payload_size=1048576 payload_start=abcd00");
	expect_within(skip_lines(text, PREAMBLE_LINES + 1), "1048664 event instant time=9 ");
}

TEST(our_own_records_are_decoded)
{
	static const char *const lines[] = {
		"'time': 1050, 'pid': 100, 'tid': 100, 'category': 'memtrace', 'name': 'malloc', "
		"'args': {'stack': 1, 'address': '0x1000', 'size': 100}}",
		"'blob': 'raw', 'time': 1020, 'pid': 100, 'tid': 100, 'name': 'code', "
		"'args': {'address': '0x400000', 'size': 8192,",
		"'path': '/bin/server', 'build_id': '01abff', 'link': ''}}",
		"'args': {'id': 1, 'line': 5, 'is_bare': 0, 'name': 'grow()', 'symbol': '_Z4growv', "
		"'file': 'a.cc'}}",
		"'address': '0x1100', 'lines': [[1, 10], [2, 20]]}}",
		"'args': {'id': 1, 'cut': 0, 'locations': [1, 2], 'allocator': ''}}",
		"'sites': [{'tid': 100, 'stack': 1, 'touched': 128, 'idle': 32, 'pinned': 0}]}}",
		"'time': 2000, 'pid': 0, 'tid': 0, 'name': 'end', 'args': {}}",
	};
	byte_list trace = sample_trace(OUTPUT_ZSTD, NULL);
	autofree char *json = dump_bytes(trace.at, trace.count, true, 0);

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		expect_within(json, lines[i]);
	expect(!strstr(json, "undefined"));
	expect_string(said(), "");
	vec_free(&trace);
}

TEST(a_cut_file_is_dumped_up_to_the_cut)
{
	word_list words = vector_preamble();

	add_instant(&words, 1);
	for (size_t size = PREAMBLE_BYTES + 1; size < words.count * sizeof(u64); size++) {
		autofree char *text = dump_bytes(words.at, size, false, 0);

		expect_string(skip_lines(text, PREAMBLE_LINES), "");
		expect_within(said(), "warning: FILE is cut short at offset 64");
	}
	vec_free(&words);
}

TEST(a_failed_write_stops_the_dump)
{
	word_list words = vector_preamble();
	char room[4];
	FILE *out = fmemopen(room, sizeof(room), "w");
	struct input input;

	setbuf(out, NULL);
	open_bytes(&input, words.at, words.count * sizeof(u64));
	expect_equal(dump_fxt(&input, out, false), -1);
	expect_equal(input.offset, sizeof(u64));
	input_close(&input);
	fclose(out);
	vec_free(&words);
}
