// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/export.h"
#include "export/folded.h"
#include "export/perfetto.h"
#include "export/pprof.h"
#include "formats/memtrack.h"
#include "formats/trace.h"

/* By default, dumps grow rarer as the trace goes on. */
#define FIRST_DUMP_INTERVAL SECOND
#define DUMP_SPACING 50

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
	return perfetto_finish(perfetto_create(export->model, embed, writer_of(export))) ?:
		       trace_writer_finish(writer_of(export), export->model->recording.ended);
}

static int end_pprof(struct export *export)
{
	return pprof_write(export->model, &export->output);
}

struct dumper {
	struct sink sink;
	const struct export *export;
	struct perfetto *perfetto;
	u64 due;
};

static int dump_when_due(struct sink *sink, const struct mt_event *event)
{
	struct dumper *dumper = container_of(sink, struct dumper, sink);
	const struct model *model = dumper->export->model;
	bool is_first = !dumper->due;

	if (likely(event->time < dumper->due) || (!is_first && event->time == model->restored_at))
		return 0;
	dumper->due = event->time +
		      given_or(dumper->export->options->interval,
			       max(FIRST_DUMP_INTERVAL,
				   (event->time - model->recording.started) / DUMP_SPACING));
	return is_first ? 0 : perfetto_dump(dumper->perfetto, event->time);
}

static int write_bytes(void *output, struct mt_text bytes)
{
	return output_write(output, bytes.data, bytes.size);
}

static struct sink *begin_perfetto(struct export *export)
{
	struct dumper *dumper = zalloc(sizeof(*dumper));

	*dumper = (struct dumper){ { dump_when_due },
				   export,
				   perfetto_create(export->model, write_bytes, &export->output) };
	return &dumper->sink;
}

static int end_perfetto(struct export *export)
{
	return perfetto_finish(container_of(export->sink, struct dumper, sink)->perfetto);
}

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

	if (model->lacks_blocks)
		return fail(
			"a snapshot has totals but no events, and an artifact only events; convert it to pprof");
	if (model->recording.sample_bytes || model->restored_at || !is_complete(model))
		say("warning: the artifact holds only some of the calls, and has no way to say so");
	return flush_memtrack(export);
}

static int end_folded(struct export *export)
{
	const char *name = export->options->sample_type;
	enum measure measure = name ? (enum measure)find_measure(name) :
				      default_measure(export->model);

	if (!is_measured(export->model, measure))
		return fail("the trace has no %s; \"fxtread record --help\" says how to record it",
			    name);
	folded_write(export->model, measure, output_stream(&export->output));
	return 0;
}

static const struct export_format formats[] = {
	{ "fxt", OUTPUT_BINARY | OUTPUT_PARALLEL, true, .begin = begin_fxt, .flush = flush_fxt,
	  .end = end_fxt },
	{ "pprof", OUTPUT_BINARY | OUTPUT_GZIP, .end = end_pprof },
	{ "perfetto", OUTPUT_BINARY, .begin = begin_perfetto, .end = end_perfetto },
	{ "memtrack", OUTPUT_BINARY | OUTPUT_ZSTD, true, .begin = begin_memtrack,
	  .flush = flush_memtrack, .end = end_memtrack },
	{ "folded", 0, .end = end_folded },
};

static const struct export_format *find_format(const char *name)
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
		say("there is no format '%s'; --to takes pprof, perfetto, memtrack, folded or fxt",
		    name);
	return NULL;
}

static int choose_bounded(struct export *export)
{
	const struct options *options = export->options;
	bool rolls = options->max_size != UNSET, snaps = options->every != UNSET;

	if (options->keep != UNSET && (!snaps || !options->keep))
		return fail("--keep counts snapshots, from 1; give --every SECONDS too");
	if (!rolls && !snaps)
		return 0;
	if (rolls == snaps || export->format->begin != begin_fxt)
		return fail("give only one of --max-size, --every and --to");
	if (!options->output || !strcmp(options->output, "-"))
		return fail(rolls ? "--max-size replaces its file as it goes; name one with -o" :
				    "--every writes into a directory; name one with -o");
	export->format = rolls ? &rolling_format : &snapshot_format;
	return rolls && options->max_size < 1 << 20 ? fail("--max-size must be 1M at least") : 0;
}

int export_prepare(struct export *export, const struct options *options, const char *format)
{
	export->options = options;
	export->format = find_format(format);
	if (!export->format || choose_bounded(export) || check_sample_type(options))
		return -1;
	if (options->sample_type && export->format->end != end_folded)
		return fail("--sample-type is for --to folded; the other formats hold every type");
	if (options->interval != UNSET && export->format->end != end_perfetto)
		return fail("--interval is for --to perfetto");
	export->model = model_create();
	return output_check(options->output, export->format->output_flags);
}

int export_open(struct export *export)
{
	const struct export_format *format = export->format;

	if (format->open)
		return format->open(export);
	if (output_open(&export->output, export->options->output,
			format->output_flags | (export->live && format->begin ? OUTPUT_LIVE : 0)))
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
	if (export->format->close)
		return export->format->close(export, keep);
	keep = keep && !export->output.failed && !export->format->end(export);
	return output_close(&export->output, keep);
}
