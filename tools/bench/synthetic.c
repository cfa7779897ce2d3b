// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: synthetic EVENTS LIVE: write a trace that replaces LIVE blocks at random. */
#include "formats/trace.h"

#define NR_STACKS 1000

static void define(struct sink *sink)
{
	struct mt_event event = { .type = MT_TRACE, .arg.trace = { 1, 0, MT_TRACE_HEAP } };

	sink_put(sink, &event);
	sink_put(sink, &(struct mt_event){ MT_EXEC, 1, 1, .text = { text_of("synthetic") } });
	sink_put(sink, &(struct mt_event){ MT_OBJECT, .arg.object = { 1 } });
	for (u32 id = 1; id <= NR_STACKS; id++) {
		struct source_line line = { id, id };
		u32 frames[] = { id, (id + 1) / 2, 1 };

		sink_put(sink, &(struct mt_event){ MT_FUNCTION, .arg.function = { id },
						   .text = { text_of("function") } });
		sink_put(sink, &(struct mt_event){ MT_LOCATION, .arg.location = { id, 1, id },
						   .text = { { &line, sizeof(line) } } });
		sink_put(sink, &(struct mt_event){ MT_STACK, .arg.frames = { id },
						   .text = { { frames, sizeof(frames) } } });
	}
}

int main(int argc, char **argv)
{
	struct mt_event event = { .pid = 1, .tid = 1 };
	struct trace_writer *writer;
	struct output output;
	u64 i, events, live;

	if (argc != 3 || !parse_count(argv[1], &events) || !parse_count(argv[2], &live) || !live ||
	    output_open(&output, NULL, OUTPUT_BINARY))
		return 2;
	writer = trace_writer_create(&output);
	define(&writer->sink);
	for (i = 0; i < events; i++) {
		bool frees = i >= live && (i - live) % 2 == 0;
		u64 random = mt_hash(1, i);

		event.type = frees ? MT_FREE : MT_MALLOC;
		event.time += 50 + random % 100;
		if (frees || i < live)
			event.arg.heap.address = 0x55550000 + 64 * (frees ? random % live : i);
		event.arg.heap.stack = frees ? 0 : 1 + (random >> 20) % NR_STACKS;
		event.arg.heap.size = frees ? 0 : 8 + (random >> 40) % 48;
		sink_put(&writer->sink, &event);
	}
	trace_writer_finish(writer, event.time);
	free(writer);
	return -output_close(&output, true);
}
