// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/protobuf.h"

/* Each byte of a varint holds seven of its bits, the lowest first. */
#define VARINT_DIGIT_BITS 7
#define VARINT_CONTINUES 0x80

/* A tag is a field's number, with its wire type in the low bits. */
#define WIRE_TYPE_BITS 3

enum wire_type { WIRE_VARINT = 0, WIRE_LENGTH = 2 };

static size_t varint_size(u64 value)
{
	size_t size = 1;

	for (; value >= VARINT_CONTINUES; value >>= VARINT_DIGIT_BITS)
		size++;
	return size;
}

static void store_varint(u8 *out, u64 value)
{
	for (; value >= VARINT_CONTINUES; value >>= VARINT_DIGIT_BITS) {
		*out = value | VARINT_CONTINUES;
		out++;
	}
	*out = value;
}

void pb_varint(pb_buffer *buffer, u64 value)
{
	store_varint(vec_extend(buffer, varint_size(value)), value);
}

static void put_tag(pb_buffer *buffer, unsigned int field, enum wire_type type)
{
	pb_varint(buffer, field << WIRE_TYPE_BITS | type);
}

void pb_number(pb_buffer *buffer, unsigned int field, u64 value)
{
	put_tag(buffer, field, WIRE_VARINT);
	pb_varint(buffer, value);
}

void pb_bytes(pb_buffer *buffer, unsigned int field, struct mt_text bytes)
{
	put_tag(buffer, field, WIRE_LENGTH);
	pb_varint(buffer, bytes.size);
	vec_append(buffer, bytes.data, bytes.size);
}

/* Most lengths take one byte, so leave one and make room later if it takes more. */
size_t pb_begin(pb_buffer *buffer, unsigned int field)
{
	put_tag(buffer, field, WIRE_LENGTH);
	vec_add(buffer);
	return buffer->count;
}

void pb_end(pb_buffer *buffer, size_t begun)
{
	size_t length = buffer->count - begun;
	size_t extra = varint_size(length) - 1;

	if (extra) {
		vec_extend(buffer, extra);
		memmove(buffer->at + begun + extra, buffer->at + begun, length);
	}
	store_varint(buffer->at + begun - 1, length);
}
