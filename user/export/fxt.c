// SPDX-License-Identifier: GPL-2.0-or-later
/* memtrace's own format: every event, and at the end a heap profile for Perfetto's viewer. */
#include "export/export.h"
#include "export/perfetto.h"
#include "formats/trace.h"

static struct trace_writer *writer_of(const struct export *export)
{
	return container_of(export->sink, struct trace_writer, sink);
}

static struct sink *begin_fxt(struct export *export)
{
	return &trace_writer_create(&export->output)->sink;
}

static int flush_fxt(struct export *export)
{
	return trace_writer_flush(writer_of(export));
}

static int embed(void *writer, struct mt_text bytes)
{
	return trace_writer_embed(writer, bytes);
}

static int end_fxt(struct export *export)
{
	struct trace_writer *writer = writer_of(export);
	struct perfetto *perfetto = perfetto_create(export->model, embed, writer);

	if (perfetto_finish(perfetto))
		return -1;
	return trace_writer_finish(writer, export->model->recording.ended);
}

const struct export_format fxt_format = {
	.name = "fxt",
	.output_flags = OUTPUT_BINARY | OUTPUT_PARALLEL,
	.is_trace = true,
	.begin = begin_fxt,
	.flush = flush_fxt,
	.end = end_fxt,
};
