// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/protobuf.h"

enum wire_type { WIRE_VARINT = 0, WIRE_LENGTH = 2 };

static size_t varint_size(u64 value)
{
	return (63 - __builtin_clzll(value | 1)) / 7 + 1;
}

static void store_varint(u8 *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out = value;
}

void pb_varint(pb_buffer *buffer, u64 value)
{
	store_varint(vec_extend(buffer, varint_size(value)), value);
}

void pb_number(pb_buffer *buffer, unsigned int field, u64 value)
{
	pb_varint(buffer, field << 3 | WIRE_VARINT);
	pb_varint(buffer, value);
}

void pb_bytes(pb_buffer *buffer, unsigned int field, struct mt_text bytes)
{
	pb_varint(buffer, field << 3 | WIRE_LENGTH);
	pb_varint(buffer, bytes.size);
	if (bytes.size)
		memcpy(vec_extend(buffer, bytes.size), bytes.data, bytes.size);
}

/* Most lengths take one byte, so leave one and make room later if it takes more. */
size_t pb_begin(pb_buffer *buffer, unsigned int field)
{
	pb_varint(buffer, field << 3 | WIRE_LENGTH);
	vec_add(buffer);
	return buffer->count;
}

void pb_end(pb_buffer *buffer, size_t begun)
{
	size_t length = buffer->count - begun, extra = varint_size(length) - 1;

	if (extra) {
		vec_extend(buffer, extra);
		memmove(buffer->at + begun + extra, buffer->at + begun, length);
	}
	store_varint(buffer->at + begun - 1, length);
}
