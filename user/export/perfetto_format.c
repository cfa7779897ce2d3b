// SPDX-License-Identifier: GPL-2.0-or-later
/* A Perfetto trace of its own: when to dump the heaps as the events go by. */
#include "export/export.h"
#include "export/perfetto.h"

/* Unless an interval is given, it is a fiftieth of the time so far, and a second at least. */
#define SHORTEST_DEFAULT_INTERVAL SECOND
#define DEFAULT_INTERVAL_DIVISOR 50

struct dumper {
	struct sink sink;
	const struct export *export;
	struct perfetto *perfetto;
	u64 due; /* 0 before the first event */
};

static u64 interval_at(const struct export *export, u64 time)
{
	u64 elapsed = time_since_start(&export->model->recording, time);

	if (export->settings.has_interval)
		return export->settings.interval;
	return max(elapsed / DEFAULT_INTERVAL_DIVISOR, SHORTEST_DEFAULT_INTERVAL);
}

static int dump_when_due(struct sink *sink, const struct mt_event *event)
{
	struct dumper *dumper = container_of(sink, struct dumper, sink);
	bool is_first = !dumper->due;

	if (likely(event->time < dumper->due))
		return 0;
	if (!is_first && !levels_are_whole(&dumper->export->model->recording, event))
		return 0;
	/* The model is not whole until all the events of a checkpoint have come. */
	if (!is_first && event->time == dumper->export->model->restored_at)
		return 0;
	dumper->due = event->time + interval_at(dumper->export, event->time);
	return is_first ? 0 : perfetto_dump(dumper->perfetto, event->time);
}

static int write_bytes(void *output, struct mt_text bytes)
{
	return output_write(output, bytes.data, bytes.size);
}

static struct sink *begin_perfetto(struct export *export)
{
	struct dumper *dumper = zalloc(sizeof(*dumper));

	dumper->sink.put = dump_when_due;
	dumper->export = export;
	dumper->perfetto = perfetto_create(export->model, write_bytes, &export->output);
	return &dumper->sink;
}

static int end_perfetto(struct export *export)
{
	struct dumper *dumper = container_of(export->sink, struct dumper, sink);

	if (recording_lacks_events(&export->model->recording))
		say("note: without events, only the last dump counts every call; in earlier ones, only the unreleased bytes are exact");
	return perfetto_finish(dumper->perfetto);
}

const struct export_format perfetto_format = {
	.name = "perfetto",
	.output_flags = OUTPUT_BINARY,
	.takes_interval = true,
	.needs_every_process = true,
	.begin = begin_perfetto,
	.end = end_perfetto,
};
