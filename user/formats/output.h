/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bytes to a file or to standard output, compressed if its name or its format asks. */
#ifndef FORMATS_OUTPUT_H
#define FORMATS_OUTPUT_H

#include "base/util.h"

#include <stdatomic.h>
#include <stdio.h>

enum output_flags {
	OUTPUT_BINARY = 1 << 0, /* refuse a terminal */
	OUTPUT_GZIP = 1 << 1,
	OUTPUT_ZSTD = 1 << 2, /* a name that ends in .zst sets this too */
	/* Write in place from the start. Otherwise the file appears, whole, at the close. */
	OUTPUT_LIVE = 1 << 3,
	/* Run zstd in another thread. "bytes" then lags by megabytes until a flush. */
	OUTPUT_PARALLEL = 1 << 4,
	OUTPUT_QUIET = 1 << 5, /* the caller deals with a failure */
};

struct output {
	const char *name;
	u64 bytes; /* written so far, after compression */
	bool failed; /* it has been reported, and later writes do nothing */
	bool is_quiet;
	int error; /* the errno of that failure */
	u64 limit; /* if the caller sets it, a write that would pass it fails with EFBIG */
	struct output_target *target;
};

/* Under sudo, give a new file or directory to the caller. */
void give_to_caller(int fd);

/* Standard output, a device or a pipe. */
bool output_is_stream(const char *path);
/* Fail if binary data would go to a terminal. output_open() checks this too. */
int output_check(const char *path, unsigned int flags);
/* A @path of NULL or "-" is standard output. New files are private to the user behind sudo. */
int output_open(struct output *output, const char *path, unsigned int flags);
/* Before the first write. If it is both live and parallel, zstd takes less time and more room. */
void output_prefer_speed(struct output *output);
int output_write(struct output *output, const void *data, size_t size);
/* Make everything so far readable. */
int output_flush(struct output *output);
/* A stream for text, which output_close() closes. */
FILE *output_stream(struct output *output);
/* Unless @keep, and unless it is live, what was written is discarded. */
int output_close(struct output *output, bool keep);

#endif
