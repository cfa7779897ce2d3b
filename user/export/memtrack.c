// SPDX-License-Identifier: GPL-2.0-or-later
/* The events as a CodSpeed memtrack artifact. */
#include "formats/memtrack.h"
#include "export/export.h"

#if HAVE_MSGPACK
static struct sink *begin_memtrack(struct export *export)
{
	struct memtrack_writer *writer = zalloc(sizeof(*writer));

	memtrack_writer_init(writer, &export->output);
	return &writer->sink;
}

static int flush_memtrack(struct export *export)
{
	return memtrack_writer_flush(container_of(export->sink, struct memtrack_writer, sink));
}

static int end_memtrack(struct export *export)
{
	const struct model *model = export->model;

	if (recording_lacks_events(&model->recording))
		return fail(
			"an artifact holds only events, and a trace from --no-events has none; convert it to pprof, or record without that option");
	if (model->lacks_blocks)
		return fail(
			"a snapshot has totals but no events, and an artifact only events; convert it to pprof");
	if (model->recording.sample_bytes || model->restored_at || !is_complete(model))
		say("warning: the artifact holds only some of the calls, and has no way to say so");
	return flush_memtrack(export);
}

const struct export_format memtrack_format = {
	.name = "memtrack",
	.output_flags = OUTPUT_BINARY | OUTPUT_ZSTD,
	.is_trace = true,
	.begin = begin_memtrack,
	.flush = flush_memtrack,
	.end = end_memtrack,
};
#else
static int refuse(struct export *export __attribute__((unused)))
{
	return fail("%s", absence_of(LIBRARY_MSGPACK));
}

const struct export_format memtrack_format = { .name = "memtrack", .open = refuse };
#endif
