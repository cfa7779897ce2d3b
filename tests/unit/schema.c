// SPDX-License-Identifier: GPL-2.0-or-later
/* mt_encode() and decode_record(). */
#include "fixtures.h"
#include "unit.h"

#include <memtrace/encode.h>

#define THREAD_REF 7

static struct mt_event random_event(enum mt_type type)
{
	static u8 bytes[MAX_TEXT_BYTES + MT_MAX_TEXTS];
	struct mt_event event = { type, random_word(), random_word(), random_word() };
	unsigned int i;

	for (i = 0; i < 64; i++)
		bytes[i] = random_word();
	for (i = 0; i < mt_layouts[type].nr_args; i++)
		event.arg.word[i] = random_below(3) ? random_word() : 0;
	for (i = 0; i < mt_layouts[type].nr_texts; i++)
		event.text[i] = (struct mt_text){ bytes + i, random_below(8) ? random_below(20) :
									       MAX_TEXT_BYTES };
	return event;
}

static void expect_round_trip(const struct mt_event *event, unsigned int thread)
{
	struct fxt_thread threads[FXT_NR_THREADS] = { [THREAD_REF] = { event->pid, event->tid } };
	/* No larger than the bound, so that the sanitizer sees a write beyond it. */
	autofree u64 *record = zalloc(mt_encoded_bound(event));
	size_t words = mt_encode(record, event, thread) - record;
	struct mt_event decoded;

	expect_equal(fxt_words(*record), words);
	expect_equal(mt_record_time(record), event->time);
	memset(&decoded, 0xff, sizeof(decoded));
	expect_equal(decode_record(record, threads, &decoded), DECODED_EVENT);
	expect_that(is_same_event(&decoded, event), "%s changed", mt_layouts[event->type].name);
}

TEST(every_type_survives_a_round_trip)
{
	for (enum mt_type type = MT_MALLOC; type < MT_NR_TYPES; type++) {
		for (int i = 0; i < 100; i++) {
			struct mt_event event = random_event(type);

			expect_round_trip(&event, i % 2 ? THREAD_REF : FXT_INLINE_THREAD);
		}
	}
}

TEST(a_malloc_is_laid_out_as_the_specification_says)
{
	static const u64 wanted[] = {
		0x0010000100200084, /* name 16, category 1, 2 arguments, an instant of 8 words */
		1000,
		10,
		11,
		0x00120027,
		0xabc0, /* a pointer with name 18 */
		0x00130024,
		64, /* a uint64 with name 19 */
	};
	struct mt_event event = { MT_MALLOC, 10, 11, 1000, .arg.heap = { 0, 0xabc0, 64 } };
	u64 record[ARRAY_SIZE(wanted)];

	expect_equal(mt_encode(record, &event, FXT_INLINE_THREAD) - record, ARRAY_SIZE(wanted));
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		expect_equal(record[i], wanted[i]);
}

static enum decoded decode_start(const u64 *record, size_t words)
{
	autofree u64 *start = memcpy(zalloc(words * sizeof(u64)), record, words * sizeof(u64));
	struct mt_event event;

	*start = (*start & ~0xfff0ULL) | words << 4;
	return decode_record(start, NULL, &event);
}

TEST(a_shortened_record_is_damaged)
{
	for (enum mt_type type = MT_MALLOC; type < MT_NR_TYPES; type++) {
		struct mt_event event = random_event(type);
		u64 record[FXT_MAX_WORDS];
		size_t words = mt_encode(record, &event, FXT_INLINE_THREAD) - record;

		/* A counter's id is not read. */
		words -= mt_layouts[type].form == MT_COUNTER;
		while (--words)
			expect_equal(decode_start(record, words), DECODED_DAMAGED);
	}
}

TEST(an_unknown_argument_is_passed_over)
{
	const u64 record[] = { 0x0010000100200094, 1000, 10, 11, 0x0fff0034, 1, 2, 0x00130024, 64 };
	struct mt_event event;

	expect_equal(decode_record(record, NULL, &event), DECODED_EVENT);
	expect(is_same_event(&event,
			     &(struct mt_event){ MT_MALLOC, 10, 11, 1000, .arg.heap.size = 64 }));
}

static enum decoded decode_instant(u64 thread, u64 category, u64 name)
{
	const u64 record[4] = { fxt_event_header(FXT_INSTANT, 4, 0, thread, category, name) };

	return decode_record(record, NULL, &(struct mt_event){});
}

TEST(records_of_others_and_of_later_versions_are_told_apart)
{
	expect_equal(decode_instant(0, 1, mt_name_ref(MT_FREE)), DECODED_EVENT);
	expect_equal(decode_instant(0, 2, mt_name_ref(MT_FREE)), DECODED_FOREIGN);
	expect_equal(decode_instant(0, 1, mt_arg_ref(MT_FREE, 0)), DECODED_FOREIGN);
	expect_equal(decode_instant(0, 1, FXT_INLINE_STRING | 16), DECODED_FOREIGN);
	expect_equal(decode_instant(0, 1, mt_name_ref(MT_NR_TYPES)), DECODED_NEWER);
	expect_equal(decode_instant(0, 1, mt_name_ref(MT_STACK)), DECODED_DAMAGED);
	expect_equal(decode_instant(THREAD_REF, 1, mt_name_ref(MT_FREE)), DECODED_DAMAGED);
}
