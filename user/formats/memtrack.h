/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CodSpeed memtrack artifacts: MessagePack maps, one for each event, in zstd frames. */
#ifndef FORMATS_MEMTRACK_H
#define FORMATS_MEMTRACK_H

#include "base/event.h"
#include "base/optional.h"
#include "formats/input.h"
#include "formats/output.h"

/* The names of the eight original kinds, by the event types that they stand for. */
extern const char *const memtrack_kinds[MT_BRK + 1];

/* Judges by the first bytes, which input_fill() must have read. */
bool is_artifact(const struct input *input);

#if HAVE_MSGPACK
int memtrack_read(struct input *input, struct sink *sink);
#else
static inline int memtrack_read(struct input *input, struct sink *sink __attribute__((unused)))
{
	return fail("cannot read %s: %s", input->name, absence_of(LIBRARY_MSGPACK));
}
#endif

struct memtrack_writer {
	struct sink sink;
	struct output *output;
	VEC(char) buffer;
	u32 in_frame; /* events */
};

void memtrack_writer_init(struct memtrack_writer *writer, struct output *output);
int memtrack_writer_flush(struct memtrack_writer *writer);

#endif
