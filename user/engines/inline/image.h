/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The image of memtrace/agent/image.h, as the reader has it. It never changes once it is made. */
#ifndef ENGINES_INLINE_IMAGE_H
#define ENGINES_INLINE_IMAGE_H

#include "symbols/binary.h"

#include <memtrace/agent/image.h>

#define AREA_BYTES (MT_LARGEST_PAGE > 16384 ? MT_LARGEST_PAGE : 16384)

/* The file has the ELF image, and then zeros: for an area of trampolines, and for the variables. */
struct image {
	int fd;
	char *path, *channel_name,
		*channel_path; /* paths as /proc gives them. Each release has its own */
	VEC(Elf64_Phdr) constant_segments;
	u64 size;
	u64 variables; /* where their pages begin */
	u64 area_offset, variables_offset; /* in the file */
	u64 clock_offset; /* of clock_gettime() in the vDSO, or 0 */
};

/* The initial variables, for an image at one address. */
struct placed_image {
	u64 base, address;
	u8 *bytes;
	size_t size;
	struct mt_image index;
};

int image_create(struct image *image);
/* The caller frees its bytes. */
struct placed_image image_place(u64 base);
struct binary *image_binary(const struct image *image);

/* Of any release. */
bool is_image_path(const char *path);
bool is_channel_path(const char *path);

#endif
