// SPDX-License-Identifier: GPL-2.0-or-later
/* What the reader refuses, and the nearest thing to each that it accepts. */
#include "export/caveats.h"
#include "fixtures.h"
#include "model/measures.h"
#include "unit.h"

#define NOW 5000

/* Returns NULL if the read fails. */
static struct model *read_model(const void *bytes, size_t size)
{
	struct model *model = model_create();
	struct input input;

	open_bytes(&input, bytes, size);
	if (trace_read(&input, &model->sink)) {
		model_free(model);
		model = NULL;
	}
	input_close(&input);
	return model;
}

/* These two free @trace. */
static struct model *expect_read(word_list *trace)
{
	struct model *model = read_model(trace->at, trace->count * sizeof(u64));

	expect_that(model, "refused: %s", said());
	vec_free(trace);
	return model;
}

static void expect_damage(word_list *trace, size_t word, const char *problem)
{
	autofree char *wanted = format("damaged at offset %zu: %s", word * sizeof(u64), problem);

	expect_that(!read_model(trace->at, trace->count * sizeof(u64)), "accepted: %s", problem);
	expect_within(said(), wanted);
	vec_free(trace);
}

/* It has 1 object, 2 functions, 2 locations, 2 stacks and 1 pool, and no checksums or end. */
static word_list open_sample(void)
{
	word_list trace = bare_preamble();

	for (size_t i = 0; i < nr_sample_events; i++)
		add_event(&trace, &sample_events[i]);
	return trace;
}

static word_list ended_sample(void)
{
	byte_list bytes = sample_trace(0, NULL);
	word_list trace = {};

	add_words(&trace, (const u64 *)bytes.at, bytes.count / sizeof(u64));
	vec_free(&bytes);
	return trace;
}

static const u32 ones[2 * MAX_INLINE_DEPTH + 2] = { [0 ... 2 * MAX_INLINE_DEPTH + 1] = 1 };
static const u64 zeros[FXT_MAX_WORDS];

/* clang-format off */
#define EVENT(type, ...) { type, 100, 100, NOW, __VA_ARGS__ }
#define LOCATION(object, ...) EVENT(MT_LOCATION, { .location = { 3, object } }, { __VA_ARGS__ })
#define STACK(...) EVENT(MT_STACK, { .frames.id = 3 }, { __VA_ARGS__ })
#define RESIDENT(...) EVENT(MT_RESIDENT, {}, { __VA_ARGS__ })

static const struct {
	const char *problem;
	struct mt_event refused, accepted;
} checks[] = {
	{ "a time is out of order", { MT_CPU, .time = 1249 }, { MT_CPU, .time = 1250 } },
	{ "a time is out of order",
	  { MT_CPU, .time = (1ULL << 62) + 1 }, { MT_CPU, .time = 1ULL << 62 } },
	{ "another recording begins", EVENT(MT_TRACE), EVENT(MT_EXEC) },
	{ "an event names an undefined stack",
	  EVENT(MT_MALLOC, { .stack = 3 }), EVENT(MT_MALLOC, { .stack = 2 }) },
	{ "an event names an undefined stack",
	  EVENT(MT_FAULT, { .stack = 1ULL << 32 }), EVENT(MT_FAULT, { .stack = 0 }) },
	{ "an event names an undefined pool",
	  EVENT(MT_FREE, { .heap.pool = 2 }), EVENT(MT_FREE, { .heap.pool = 1 }) },
	{ "a block is larger than memory",
	  EVENT(MT_MALLOC, { .heap = { 0, 16, (1ULL << 57) + 1 } }),
	  EVENT(MT_MALLOC, { .heap = { 0, 16, 1ULL << 57 } }) },
	{ "a mapping lies outside memory",
	  EVENT(MT_MMAP, { .map.size = -1 }),
	  EVENT(MT_MMAP, { .map = { .size = -1, .error = 12 } }) },
	{ "a mapping lies outside memory",
	  EVENT(MT_BRK, { .map.address = 1ULL << 58 }),
	  EVENT(MT_BRK, { .map.address = 1ULL << 56 }) },
	{ "a mapping lies outside memory",
	  EVENT(MT_MREMAP, { .map.old_size = -1 }), EVENT(MT_MREMAP, { .map.old_size = 4096 }) },
	{ "a record belongs in a ring", EVENT(MT_RELEASING), EVENT(MT_LOST) },
	{ "a record belongs in a ring", EVENT(MT_HOLD), EVENT(MT_NOTICE) },
	{ "a text is over the limit of 8,000 bytes",
	  EVENT(MT_EXEC, {}, { {}, { zeros, 8001 } }),
	  EVENT(MT_EXEC, {}, { {}, { zeros, 8000 } }) },
	{ "an id is over the limit of 16,777,216",
	  EVENT(MT_POOL, { .pool.id = 16777217 }), EVENT(MT_POOL, { .pool.id = 2 }) },
	{ "a definition is missing or repeated",
	  EVENT(MT_OBJECT, { .object.id = 1 }), EVENT(MT_OBJECT, { .object.id = 2 }) },
	{ "a definition is missing or repeated",
	  EVENT(MT_FUNCTION, { .function.id = 4 }), EVENT(MT_FUNCTION, { .function.id = 3 }) },
	{ "a location names an undefined object",
	  LOCATION(2, { ones, 8 }), LOCATION(1, { ones, 8 }) },
	{ "a location names an undefined object",
	  LOCATION(0, { ones, 8 }), LOCATION(1, { ones, 8 }) },
	{ "a location has no lines", LOCATION(1, { ones, 7 }), LOCATION(1, { ones, 8 }) },
	{ "a location has no lines, or too many",
	  LOCATION(1, { ones, 513 * 8 }), LOCATION(1, { ones, 512 * 8 }) },
	{ "a location names an undefined function",
	  LOCATION(1, ITEMS(u32, 1, 9, 3, 9)), LOCATION(1, ITEMS(u32, 1, 9, 2, 9)) },
	{ "a stack has more than 256 frames", STACK({ ones, 257 * 4 }), STACK({ ones, 256 * 4 }) },
	{ "a stack names an undefined location", STACK(ITEMS(u32, 1, 3)), STACK(ITEMS(u32, 1, 2)) },
	{ "a stack names an undefined location", STACK(ITEMS(u32, 0)), STACK() },
	{ "a scan for pointers names an undefined stack",
	  EVENT(MT_POINTER_SCAN, {}, { ITEMS(struct lost_site, { 100, 3 }) }),
	  EVENT(MT_POINTER_SCAN, {}, { ITEMS(struct lost_site, { 100, 2 }) }) },
	{ "a scan for pointers names an undefined stack",
	  EVENT(MT_LOST_GROUP, { .lost_group.origin = 3 }), EVENT(MT_LOST_GROUP, { .lost_group.origin = 2 }) },
	{ "a scan for pointers names an undefined stack",
	  EVENT(MT_LOST_GROUP, {}, { ITEMS(u32, 1, 3) }), EVENT(MT_LOST_GROUP, {}, { ITEMS(u32, 1, 2) }) },
	{ "a scan for pointers names an undefined stack",
	  EVENT(MT_HOLDER, {}, { ITEMS(struct held_site, { 1, 3 }) }),
	  EVENT(MT_HOLDER, {}, { ITEMS(struct held_site, { 1, 2 }) }) },
	{ "a resident record names an undefined stack",
	  RESIDENT(ITEMS(struct resident_site, { 100, 3 })),
	  RESIDENT(ITEMS(struct resident_site, { 100, 2 })) },
	{ "a resident record is too long",
	  RESIDENT({ zeros, FXT_MAX_BYTES - MT_FIXED_BYTES + 1 }),
	  RESIDENT({ zeros, FXT_MAX_BYTES - MT_FIXED_BYTES }) },
};
/* clang-format on */

TEST(each_check_refuses_only_what_it_should)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		word_list refused = open_sample(), accepted = open_sample();
		size_t at = refused.count;

		add_event(&refused, &checks[i].refused);
		expect_damage(&refused, at, checks[i].problem);
		add_event(&accepted, &checks[i].accepted);
		model_free(expect_read(&accepted));
	}
}

TEST(the_trace_record_comes_first)
{
	word_list trace = bare_preamble();

	add_event(&trace, &(struct mt_event)EVENT(MT_CPU));
	expect_damage(&trace, 3, "the trace record is missing");
}

TEST(nothing_follows_the_end)
{
	word_list trace = ended_sample();
	size_t end = trace.count;

	add_event(&trace, &(struct mt_event)EVENT(MT_CPU));
	expect_damage(&trace, end, "another recording begins, or this one has ended");
}

TEST(checksums_are_checked_and_required)
{
	word_list wrong = open_sample(), missing = open_sample();

	add_event(&wrong, &(struct mt_event)EVENT(MT_CHECKSUM, { .checksum.sum = 1 }));
	expect_damage(&wrong, 0, "the checksum of the bytes from there");
	add_event(&missing, &(struct mt_event)EVENT(MT_END));
	expect_damage(&missing, 0, "the last checksum is missing");
}

TEST(broken_framing_is_damage)
{
	word_list empty = open_sample(), tight = open_sample(), overlong = ended_sample();
	size_t at = empty.count;

	ADD_WORDS(&empty, 0);
	expect_damage(&empty, at, "a record has size 0");
	ADD_WORDS(&tight, fxt_event_header(FXT_INSTANT, 2, 0, 0, 1, mt_name_ref(MT_CPU)), NOW);
	expect_damage(&tight, at, "a record's fields do not fit it");
	overlong.at[3] = fxt_header(FXT_INITIALIZATION, FXT_MAX_WORDS);
	expect_damage(&overlong, 3, "a record runs past the end");
}

TEST(a_newer_schema_is_refused)
{
	word_list trace = bare_preamble();

	add_event(&trace,
		  &(struct mt_event){ MT_TRACE, .arg.trace.schema = MT_SCHEMA_VERSION + 1 });
	expect(!read_model(trace.at, trace.count * sizeof(u64)));
	expect_within(said(), "upgrade fxtread");
	vec_free(&trace);
}

TEST(newer_records_are_skipped_with_a_note)
{
	word_list trace = open_sample();
	struct model *model;

	ADD_WORDS(&trace, fxt_blob_header(FXT_BLOB_RAW, mt_name_ref(MT_NR_TYPES), 0));
	model = expect_read(&trace);
	say_caveats(model);
	expect_within(said(), "note: 1 records of kinds that this fxtread does not know");
	model_free(model);
}

TEST(other_providers_and_large_records_are_passed_over)
{
	const struct mt_event event = EVENT(MT_MALLOC, { .heap = { 0, 0x9000, 1000 } });
	const u64 large_words = 3 * INPUT_WINDOW / sizeof(u64) + 1;
	word_list trace = open_sample();
	struct model *model;

	ADD_WORDS(&trace, 1 << 4 | FXT_PROVIDER_INFO << 16 | 2 << 20);
	add_event(&trace, &(struct mt_event)EVENT(MT_MALLOC, { .heap = { 0, 0x8000, 1 } }));
	ADD_WORDS(&trace, 1 << 4 | FXT_PROVIDER_SECTION << 16 | 1 << 20);
	*vec_extend(&trace, large_words) = FXT_LARGE | large_words << 4;
	add_event(&trace, &event);
	model = expect_read(&trace);
	expect_equal(model->heap, 64 + 300 + 1000);
	model_free(model);
}

static const struct {
	struct mt_text bytes;
	const char *message;
} foreign_files[] = {
	{ {}, "FILE is empty" },
	{ TEXT("hello\n"), "FILE is not a trace: it seems to be text" },
	{ TEXT("\177ELF\2\1\1\0"), "an ELF program" },
	{ TEXT("PERFILE2"), "perf.data" },
	{ TEXT("{\"a\": 1}"), "JSON" },
	{ TEXT("\x0a\x04\x08\x01\x10\x02"), "outputs only" },
	{ TEXT("\0\0\0\0\0\0\0\0"), "binary data" },
	{ TEXT("\x28\xb5\x2f\xfd\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"),
	  "of its compressed bytes" },
	{ ITEMS(u64, FXT_MAGIC, FXT_EVENT | 2 << 4 | 1 << 24, 0), "another tool's FXT trace" },
};

TEST(a_foreign_file_is_named_for_what_it_is)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreign_files); i++) {
		expect(!read_model(foreign_files[i].bytes.data, foreign_files[i].bytes.size));
		expect_within(said(), foreign_files[i].message);
	}
}
