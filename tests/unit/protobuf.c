// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/protobuf.h"
#include "fixtures.h"
#include "unit.h"

static void expect_hex(pb_buffer *buffer, const char *wanted)
{
	autofree char *hex = hex_string((struct mt_text){ buffer->at, buffer->count });

	expect_string(hex, wanted);
	vec_free(buffer);
}

/* The examples of the format's own guide to its encoding. */
TEST(fields_match_the_published_vectors)
{
	pb_buffer buffer = {};
	size_t begun;

	pb_number(&buffer, 1, 150);
	expect_hex(&buffer, "089601");
	pb_varint(&buffer, -2);
	expect_hex(&buffer, "feffffffffffffffff01");
	pb_bytes(&buffer, 2, (struct mt_text)TEXT("testing"));
	expect_hex(&buffer, "120774657374696e67");
	begun = pb_begin(&buffer, 3);
	pb_number(&buffer, 1, 150);
	pb_end(&buffer, begun);
	expect_hex(&buffer, "1a03089601");
}

TEST(empty_fields_and_high_field_numbers)
{
	pb_buffer buffer = {};

	pb_number(&buffer, 16, 0);
	pb_bytes(&buffer, 1, (struct mt_text){});
	pb_end(&buffer, pb_begin(&buffer, 2));
	expect_hex(&buffer, "8001000a001200");
}

static u64 take_varint(const u8 **at)
{
	u64 value = 0;
	int shift = 0;

	do {
		value |= (u64)(**at & 0x7f) << shift;
		shift += 7;
	} while (*(*at)++ & 0x80);
	return value;
}

static void expect_varint(u64 value, size_t size)
{
	pb_buffer buffer = {};
	const u8 *at;

	pb_varint(&buffer, value);
	at = buffer.at;
	expect_equal(buffer.count, size);
	expect_equal(take_varint(&at), value);
	vec_free(&buffer);
}

TEST(varints_grow_every_seven_bits)
{
	for (size_t size = 1; size < 10; size++) {
		expect_varint((1ULL << 7 * size) - 1, size);
		expect_varint(1ULL << 7 * size, size + 1);
	}
}

/* Every field is the last of its message, so each length reaches the end of the buffer. */
static void expect_nesting(size_t size)
{
	autofree u8 *payload = memset(zalloc(size), 0xa5, size);
	pb_buffer buffer = {};
	size_t outer = pb_begin(&buffer, 1), inner = pb_begin(&buffer, 2);
	const u8 *at;

	pb_bytes(&buffer, 3, (struct mt_text){ payload, size });
	pb_end(&buffer, inner);
	pb_end(&buffer, outer);
	at = buffer.at;
	for (u64 field = 1; field <= 3; field++) {
		u64 tag = take_varint(&at), length = take_varint(&at);

		expect_equal(tag, field << 3 | 2);
		expect_equal(length, buffer.at + buffer.count - at);
	}
	expect_equal(buffer.at + buffer.count - at, size);
	expect(!memcmp(at, payload, size));
	vec_free(&buffer);
}

TEST(nested_lengths_hold_where_they_gain_a_byte)
{
	for (size_t edge = 1 << 7; edge <= 1 << 21; edge <<= 7)
		for (size_t size = edge - 10; size <= edge; size++)
			expect_nesting(size);
}
