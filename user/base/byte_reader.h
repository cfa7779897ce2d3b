/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading DWARF's numbers from untrusted bytes. libdw has such readers, but exports none. */
#ifndef BASE_BYTE_READER_H
#define BASE_BYTE_READER_H

#include "base/util.h"

/* Reading past the end gives zeros. */
struct byte_reader {
	const u8 *at, *end;
};

static inline size_t bytes_left(const struct byte_reader *reader)
{
	return reader->end - reader->at;
}

u8 read_byte(struct byte_reader *reader);
u64 read_little_endian(struct byte_reader *reader, size_t size);
u64 read_uleb128(struct byte_reader *reader);
s64 read_sleb128(struct byte_reader *reader);
/* A ULEB128 length and then that many bytes, or as many as are left. */
struct byte_reader read_block(struct byte_reader *reader);

#endif
