// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/byte_reader.h"

#include <limits.h>

#define WORD_BITS 64

/* Each byte of an LEB128 number holds seven of its bits, the lowest first. */
#define LEB128_DIGIT_BITS 7
#define LEB128_DIGIT_MASK 0x7f
#define LEB128_CONTINUES 0x80

u8 read_byte(struct byte_reader *reader)
{
	u8 byte;

	if (reader->at >= reader->end)
		return 0;
	byte = *reader->at;
	reader->at++;
	return byte;
}

u64 read_little_endian(struct byte_reader *reader, size_t size)
{
	u64 value = 0;
	size_t i;

	for (i = 0; i < size; i++) {
		u64 byte = read_byte(reader);

		value |= byte << (i * CHAR_BIT);
	}
	return value;
}

/* Sets @width to the number of bits that were read. */
static u64 read_leb128(struct byte_reader *reader, unsigned int *width)
{
	u64 byte, value = 0;

	*width = 0;
	do {
		byte = read_byte(reader);
		value |= (byte & LEB128_DIGIT_MASK) << *width;
		*width += LEB128_DIGIT_BITS;
	} while (byte & LEB128_CONTINUES && *width < WORD_BITS);
	return value;
}

u64 read_uleb128(struct byte_reader *reader)
{
	unsigned int width;

	return read_leb128(reader, &width);
}

s64 read_sleb128(struct byte_reader *reader)
{
	unsigned int width;
	u64 value = read_leb128(reader, &width);
	bool needs_sign_extension = width < WORD_BITS && value >> (width - 1);

	if (needs_sign_extension)
		value |= UINT64_MAX << width;
	return (s64)value;
}

struct byte_reader read_block(struct byte_reader *reader)
{
	u64 size = read_uleb128(reader);
	struct byte_reader block = { reader->at, reader->at + min(size, bytes_left(reader)) };

	reader->at = block.end;
	return block;
}
