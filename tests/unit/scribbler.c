// SPDX-License-Identifier: GPL-2.0-or-later
#include "scribbler.h"
#include "recorder/dispatch.h"

#include <memtrace/agent/channel.h>
#include <sys/shm.h>

#define RING_BYTES MT_MIN_RING_BYTES
#define VDSO_OBJECT MT_CHANNEL_FIRST_OBJECT
#define MISSING_OBJECT (MT_CHANNEL_FIRST_OBJECT + 1)

struct recording_stages {
	struct ring_set rings;
	struct capture capture;
	struct dispatcher dispatcher;
	struct debug_search search;
};

/* An engine lasts until the reader exits, so all scripts share one. */
static struct engine *engine;
/* The traced process's own view. */
static struct mt_channel *channel;

static void open_engine(void)
{
	static char *command[] = { "scribbler", NULL };
	static const struct engine_settings settings = {
		.device = "/nonexistent",
		.command = command,
		.heap = true,
		.ring_bytes = RING_BYTES,
	};

	engine = engine_named("preload")->create(&settings);
	if (!engine || engine->ops->open(engine))
		abort();
	/* A sanitizer's symbolizer must not be traced. */
	unsetenv("LD_PRELOAD");
	channel = shmat((int)strtol(must(getenv(MT_CHANNEL_VARIABLE)), NULL, 10), NULL, 0);
	channel->objects[VDSO_OBJECT - MT_CHANNEL_FIRST_OBJECT].key = MT_CHANNEL_VDSO_KEY;
	/* A path with no end. */
	memset(channel->paths, 'x', sizeof(channel->paths));
	channel->objects[MISSING_OBJECT - MT_CHANNEL_FIRST_OBJECT].path = UINT32_MAX;
}

static char *area_of(unsigned int number)
{
	return mt_channel_area(channel, RING_BYTES, number);
}

static void begin(struct recording_stages *stages, struct sink *output)
{
	struct mt_event header = { .type = MT_TRACE };

	if (!engine)
		open_engine();
	for (unsigned int i = 0; i < SCRIBBLED_RINGS; i++) {
		channel->rings[i] = (struct mt_channel_ring){};
		memset(area_of(i), 0, RING_BYTES + MT_RING_SLACK);
	}
	rings_init(&stages->rings, engine);
	dispatcher_init(&stages->dispatcher, &stages->capture, model_create());
	stages->dispatcher.output = output;
	capture_init(&stages->capture, engine, &stages->dispatcher.consumer, &stages->search);
	header.time = stages->capture.now;
	header.arg.trace.schema = MT_SCHEMA_VERSION;
	header.arg.trace.flags = MT_TRACE_HEAP;
	sink_put(&stages->dispatcher.consumer.sink, &header);
}

static void end(struct recording_stages *stages)
{
	engine->ops->finish(engine, true);
	dispatcher_free(&stages->dispatcher);
	model_free(stages->dispatcher.model);
	capture_free(&stages->capture);
	rings_free(&stages->rings);
}

/* As a round of the drain thread, but at a moment of the script's choosing. */
static void drain(struct recording_stages *stages, bool last)
{
	static struct batch batch;
	struct mt_beat beat = {};
	bool is_full;

	engine->ops->beat(engine, &beat);
	memset(&batch, 0, offsetof(struct batch, words));
	batch.drained_at = beat.now;
	batch.until = rings_look(&stages->rings, beat.now);
	do {
		batch.count = rings_merge(&stages->rings, last ? UINT64_MAX : batch.until,
					  batch.words, BATCH_WORDS);
		is_full = BATCH_WORDS - batch.count <= FXT_MAX_WORDS;
		batch.last = last && !is_full;
		batch.lost[MT_LOSS_OTHER] = stages->rings.nr_corrupt;
		capture_take_batch(&stages->capture, &batch);
	} while (is_full);
	capture_expire(&stages->capture, batch.until);
}

/* Returns how much of @script it took. */
static size_t play(struct recording_stages *stages, const u8 *script, size_t size)
{
	struct mt_channel_ring *ring;
	struct scribble scribble;
	size_t bytes;

	memcpy(&scribble, script, sizeof(scribble));
	scribble.ring %= SCRIBBLED_RINGS;
	ring = &channel->rings[scribble.ring];
	bytes = min(min(scribble.nr_words * sizeof(u64), MT_RING_SLACK), size - sizeof(scribble));
	memcpy(area_of(scribble.ring) + ring->head.head % RING_BYTES, script + sizeof(scribble),
	       bytes);
	ring->head.head += bytes + scribble.head_error;
	if (scribble.then_drain)
		drain(stages, false);
	return sizeof(scribble) + bytes;
}

static struct model *read_back(byte_list trace)
{
	struct model *model = model_create();
	struct input input;

	open_bytes(&input, trace.at, trace.count);
	if (trace_read(&input, &model->sink)) {
		model_free(model);
		model = NULL;
	}
	input_close(&input);
	vec_free(&trace);
	return model;
}

struct model *record_script(const void *script, size_t size)
{
	struct recording_stages stages = {};
	struct output output;
	int fd = open_memory_output(&output, 0);
	autofree struct trace_writer *writer = trace_writer_create(&output);
	size_t done = 0;

	begin(&stages, &writer->sink);
	while (size - done >= sizeof(struct scribble))
		done += play(&stages, (const u8 *)script + done, size - done);
	drain(&stages, true);
	end(&stages);
	trace_writer_finish(writer, 0);
	output_close(&output, true);
	return read_back(take_file(fd));
}

void script_event(word_list *script, const struct mt_event *event)
{
	struct scribble scribble = {};
	size_t start = script->count;

	vec_add(script);
	add_event(script, event);
	scribble.nr_words = script->count - start - 1;
	memcpy(&script->at[start], &scribble, sizeof(scribble));
}

#define CODE 0x10000
#define STACK_ID MT_FIRST_STACK_ID(0)

static const struct mt_event life[] = {
	{ MT_EXEC, .text = { TEXT("scribbler"), TEXT("/bin/scribbler") } },
	{ MT_HOLD, .arg.hold = { MT_HOLD_ARRIVED, SCRIBBLER_PID } },
	{ MT_CODE, .arg.code = { CODE, 0x2000, 0, VDSO_OBJECT, MT_SAME_IMAGE } },
	{ MT_CODE, .arg.code = { 2 * CODE, 0x1000, 0, MISSING_OBJECT, MT_SAME_IMAGE } },
	{ MT_CODE, .arg.code = { 3 * CODE, 0x1000, 0, MT_OBJECT_NONE, MT_SAME_IMAGE } },
	{ MT_HOLD, .arg.hold.reason = MT_HOLD_CODE },
	{ MT_RAW_STACK, .arg.frames.id = STACK_ID,
	  .text = { ITEMS(u64, CODE + 0x900, 2 * CODE, 3 * CODE) } },
	{ MT_MALLOC, .arg.heap = { STACK_ID, 0x1000, 100 } },
	{ MT_CALLOC, .arg.heap = { STACK_ID, 0x2000, 200 } },
	{ MT_RELEASING, .arg.heap.address = 0x1000 },
	{ MT_REALLOC, .arg.heap = { STACK_ID, 0x3000, 300, 0x1000 } },
	{ MT_FREE, .arg.heap = { .address = 0x2000, .caller = CODE + 0x900 } },
	{ MT_FREE, .arg.heap = { .address = 0x2000, .caller = CODE + 0x900 } },
	{ MT_ITEM_ALLOC, .arg.item = { STACK_ID, 0x3000, 10, 3 }, .text = { TEXT("node") } },
	{ MT_ITEM_RELEASE, .arg.item = { STACK_ID, 0x3000, 10, 1 }, .text = { TEXT("node") } },
	{ MT_NAME, .text = { TEXT("worker") } },
	{ MT_NOTICE, .text = { TEXT("a notice") } },
	{ MT_HOLD, .arg.hold = { MT_HOLD_SPAWNED, SCRIBBLER_PID + 1 }, .text = { TEXT("sh") } },
	{ MT_HOLD, .arg.hold = { MT_HOLD_ARRIVED, SCRIBBLER_PID + 1 } },
	{ MT_HOLD, .arg.hold.reason = MT_HOLD_EXIT },
};

word_list sample_script(void)
{
	word_list script = {};

	for (size_t i = 0; i < ARRAY_SIZE(life); i++) {
		struct mt_event event = life[i];

		event.pid = SCRIBBLER_PID;
		event.tid = SCRIBBLER_PID;
		script_event(&script, &event);
	}
	return script;
}
