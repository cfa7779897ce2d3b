// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/export.h"
#include "cli/options.h"
#include "formats/trace.h"
#include "views/pprof.h"

struct export_format {
	const char *name;
	unsigned int output_flags;
	/* A format has these if it is written as the events come. */
	struct sink *(*begin)(struct export *export);
	int (*flush)(struct export *export);
	int (*end)(struct export *export);
};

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

static int end_fxt(struct export *export)
{
	return trace_writer_finish(writer_of(export), export->model->recording.ended);
}

static int end_pprof(struct export *export)
{
	return pprof_write(export->model, &export->output);
}

static const struct export_format formats[] = {
	{ "fxt", OUTPUT_BINARY, begin_fxt, flush_fxt, end_fxt },
	{ "pprof", OUTPUT_BINARY | OUTPUT_GZIP, .end = end_pprof },
};

const struct export_format *find_format(const char *name)
{
	struct suggestion suggestion = { name };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcmp(name, formats[i].name))
			return &formats[i];
		suggest(&suggestion, formats[i].name);
	}
	if (suggestion.best)
		say("there is no format '%s'; did you mean %s?", name, suggestion.best);
	else
		say("there is no format '%s'; --to takes pprof or fxt", name);
	return NULL;
}

bool is_trace_format(const struct export_format *format)
{
	return format->begin == begin_fxt;
}

int export_check(const struct export *export, const char *path)
{
	return output_check(path, export->format->output_flags);
}

int export_open(struct export *export, const char *path, bool live)
{
	const struct export_format *format = export->format;

	if (output_open(&export->output, path,
			format->output_flags | (live && format->begin ? OUTPUT_LIVE : 0)))
		return -1;
	export->sink = format->begin ? format->begin(export) : NULL;
	return 0;
}

int export_flush(struct export *export)
{
	return export->format->flush ? export->format->flush(export) : 0;
}

int export_close(struct export *export, bool keep)
{
	keep = keep && !export->output.failed && !export->format->end(export);
	return output_close(&export->output, keep);
}
