// SPDX-License-Identifier: GPL-2.0-or-later
/* The part of the format that needs no msgpack-c. */
#include "formats/memtrack.h"

/* The first bytes of MessagePack's maps. A fixmap has its size in the low bits. */
#define FIXMAP 0x80
#define FIXMAP_SIZE_MASK 0x0f
#define MAP_16 0xde
#define MAP_32 0xdf
/* The first key of every event: a string of three bytes. */
#define PACKED_PID_KEY "\xa3pid"

const char *const memtrack_kinds[MT_BRK + 1] = {
	[MT_MALLOC] = "Malloc",	  [MT_CALLOC] = "Calloc", [MT_ALIGNED] = "AlignedAlloc",
	[MT_REALLOC] = "Realloc", [MT_FREE] = "Free",	  [MT_MMAP] = "Mmap",
	[MT_MUNMAP] = "Munmap",	  [MT_BRK] = "Brk",
};

static bool begins_map(u8 byte)
{
	return (byte & ~FIXMAP_SIZE_MASK) == FIXMAP || byte == MAP_16 || byte == MAP_32;
}

bool is_artifact(const struct input *input)
{
	size_t key_size = strlen(PACKED_PID_KEY);

	/* An artifact with no events is an empty frame. */
	if (!input->size)
		return input->compressed && !input->cut;
	if (input->compressed)
		return begins_map(input->data[0]);
	return input->size > key_size && !memcmp(input->data + 1, PACKED_PID_KEY, key_size);
}
