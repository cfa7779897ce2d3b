/* SPDX-License-Identifier: GPL-2.0-or-later */
/* memtrace's own files: events to FXT and back. */
#ifndef FORMATS_TRACE_H
#define FORMATS_TRACE_H

#include "base/decode.h"
#include "formats/input.h"
#include "formats/output.h"

#define STILL_RECORDING "the recording is still going on"

/* Send a whole file to @sink. A file that is cut short ends with a notice; damage fails. */
int trace_read(struct input *input, struct sink *sink);

enum trace_step { TRACE_FAILED = -1, TRACE_GOES_ON, TRACE_ENDED };

/* The same, a record at a time. The caller frees the reader. */
struct trace_reader *trace_reader_create(struct input *input, struct sink *sink);
/* An event's texts last until the next step. Only notices may follow it in the same one. */
enum trace_step trace_reader_step(struct trace_reader *reader);

#define TRACE_BUFFER_WORDS (16 << 10)

struct trace_writer {
	struct sink sink;
	struct output *output;
	u64 events; /* calls and samples */
	u64 time; /* of the last record */
	struct checksum sum; /* of the records since the last checksum record, up to @unsummed */
	struct fxt_thread threads[FXT_NR_THREADS];
	unsigned int thread_ref; /* of the last event */
	u64 *unsummed, *next;
	/* It is written out once it has TRACE_BUFFER_WORDS. The rest is room for the last records. */
	u64 buffer[TRACE_BUFFER_WORDS + 2 * FXT_MAX_WORDS];
};

/* The writer adds the checksums and the end record itself. */
struct trace_writer *trace_writer_create(struct output *output);
int trace_writer_flush(struct trace_writer *writer);
/* Add bytes of a Perfetto trace, which its viewer reads along with the events. */
int trace_writer_embed(struct trace_writer *writer, struct mt_text bytes);
/* Without this, the file reads as cut short. */
int trace_writer_finish(struct trace_writer *writer, u64 time);

#endif
