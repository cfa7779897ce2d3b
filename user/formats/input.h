/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytes of a file or pipe, decompressed if they are zstd or gzip. */
#ifndef FORMATS_INPUT_H
#define FORMATS_INPUT_H

#include "base/util.h"

#define INPUT_WINDOW (256UL << 10)

struct input {
	const char *name;
	/* The unread bytes. They stay word-aligned for a reader that takes whole words. */
	const u8 *data;
	size_t size;
	u64 offset; /* of @data, after decompression */
	bool compressed;
	bool cut; /* it ended within a compressed frame */
	bool follow; /* at the end of the file, wait for more */
	bool is_being_recorded; /* so it lacks its end for a good reason */
	struct input_source *source;
};

/* By errno: "cannot open @path", and the cure if that is for lack of rights. Returns -1. */
int fail_to_open(const char *path);
/* "-" is standard input. */
int input_open(struct input *input, const char *path);
/* Takes over @fd. */
int input_open_fd(struct input *input, int fd, const char *name);
void input_close(struct input *input);

/* Read until there are @size bytes, INPUT_WINDOW at most. With fewer, the input has ended. */
int input_fill(struct input *input, size_t size);

static inline void input_skip(struct input *input, size_t size)
{
	input->data += size;
	input->size -= size;
	input->offset += size;
}

/* What the next bytes look like, as in "it seems to be ...". */
const char *input_guess(const struct input *input);

#endif
