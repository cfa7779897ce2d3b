// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: synthetic EVENTS LIVE: write a trace that replaces LIVE blocks at random. */
#include "formats/trace.h"

#include <assert.h>

#define PID 1
#define OBJECT_ID 1
#define NR_STACKS 1000
#define FIRST_ADDRESS 0x55550000
#define BLOCK_STRIDE 64
#define MIN_SIZE 8
#define NR_SIZES 48
/* Nanoseconds between events. */
#define MIN_GAP 50
#define NR_GAPS 100
/* The stack and the size come from different bits of one random word. */
#define STACK_SHIFT 20
#define SIZE_SHIFT 40

static void put_start(struct sink *sink)
{
	struct mt_event trace = { .type = MT_TRACE };
	struct mt_event exec = { .type = MT_EXEC, .pid = PID, .tid = PID };
	struct mt_event object = { .type = MT_OBJECT, .arg.object.id = OBJECT_ID };

	trace.arg.trace.schema = MT_SCHEMA_VERSION;
	trace.arg.trace.flags = MT_TRACE_HEAP;
	exec.text[MT_TEXT_NAME] = text_of("synthetic");
	sink_put(sink, &trace);
	sink_put(sink, &exec);
	sink_put(sink, &object);
}

/* A stack of three frames, with a new function and a new location for the innermost. */
static void define_stack(struct sink *sink, u32 id)
{
	struct mt_event function = { .type = MT_FUNCTION, .arg.function.id = id };
	struct mt_event location = { .type = MT_LOCATION, .arg.location.id = id };
	struct mt_event stack = { .type = MT_STACK, .arg.frames.id = id };
	struct source_line line = { .function = id, .line = id };
	u32 frames[] = { id, (id + 1) / 2, 1 };

	function.text[MT_TEXT_NAME] = text_of("function");
	location.arg.location.object = OBJECT_ID;
	location.arg.location.address = id;
	location.text[MT_TEXT_LOCATION_LINES] = (struct mt_text){ &line, sizeof(line) };
	stack.text[MT_TEXT_STACK_LOCATIONS] = (struct mt_text){ frames, sizeof(frames) };
	sink_put(sink, &function);
	sink_put(sink, &location);
	sink_put(sink, &stack);
}

/* Allocate @live blocks, then free one and allocate it again, over and over. Returns the time. */
static u64 put_calls(struct sink *sink, u64 count, u64 live)
{
	struct mt_event event = { .pid = PID, .tid = PID };
	u64 i, block = 0;

	assert(live > 0);
	for (i = 0; i < count; i++) {
		u64 random = mt_hash(1, i);

		if (i >= live && (i - live) % 2 == 0) {
			block = random % live;
			event.type = MT_FREE;
			event.arg.heap.stack = 0;
			event.arg.heap.size = 0;
		} else {
			if (i < live)
				block = i;
			event.type = MT_MALLOC;
			event.arg.heap.stack = 1 + (random >> STACK_SHIFT) % NR_STACKS;
			event.arg.heap.size = MIN_SIZE + (random >> SIZE_SHIFT) % NR_SIZES;
		}
		event.arg.heap.address = FIRST_ADDRESS + block * BLOCK_STRIDE;
		event.time += MIN_GAP + random % NR_GAPS;
		sink_put(sink, &event);
	}
	return event.time;
}

int main(int argc, char **argv)
{
	struct trace_writer *writer;
	u64 count, live, end_time;
	struct output output;

	if (argc != 3 || !parse_count(argv[1], &count) || !parse_count(argv[2], &live) || !live)
		return 2;
	if (output_open(&output, NULL, OUTPUT_BINARY))
		return 2;
	writer = trace_writer_create(&output);
	put_start(&writer->sink);
	for (u32 id = 1; id <= NR_STACKS; id++)
		define_stack(&writer->sink, id);
	end_time = put_calls(&writer->sink, count, live);
	trace_writer_finish(writer, end_time);
	free(writer);
	return output_close(&output, true) ? EXIT_FAILURE : EXIT_SUCCESS;
}
