// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * --no-events: when the trace is written, and where.
 *
 * The model is in this process, so the end of the target loses nothing. For the case that this
 * process is killed, a recording replaces its file now and then. A pipe gets only the last one.
 */
#include "export/export.h"
#include "export/totals.h"
#include "formats/packed.h"
#include "formats/trace.h"
#include "model/checkpoint.h"

/* A file is replaced after a fiftieth of the time so far, within these bounds. */
#define SHORTEST_DELAY SECOND
#define LONGEST_DELAY (10 * SECOND)
#define DELAY_DIVISOR 50
/* However large it is, that takes at most one part in this of the time. */
#define DUTY 20

struct totals {
	struct sink sink;
	struct export *export;
	struct history history;
	char *path; /* with no links in it; NULL for a stream, which is export->output */
	unsigned int output_flags;
	u64 due, earliest; /* for the next replacement; an OOM kill brings it forward */
	int told_error;
};

static struct totals *totals_of(const struct export *export)
{
	return container_of(export->sink, struct totals, sink);
}

/* Only a selection from this trace needs the time of each process's peak, so the model has none. */
static void note_own_peak(const struct model *model, const struct mt_event *event)
{
	struct process *space = model->recent_process ? model->recent_process->space : NULL;

	if (space && space->calls_at_peak == space->calls && !event->arg.heap.pool)
		space->peak_time = event->time;
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct totals *totals = container_of(sink, struct totals, sink);

	if (is_allocation(event->type))
		note_own_peak(totals->history.model, event);
	else if (unlikely(event->type == MT_OOM))
		totals->due = 0;
	return history_put(&totals->history, event);
}

static int put_cut_notice(const struct recording *recording, struct sink *sink)
{
	autofree char *text = format(
		"the trace is cut short %s after its start: fxtread was killed, or is still recording",
		duration_text(time_since_start(recording, recording->ended)).text);
	struct mt_event notice = { .type = MT_NOTICE, .time = recording->ended };

	notice.arg.notice.incomplete = true;
	notice.arg.notice.unless_recording = true;
	notice.text[MT_TEXT_NOTICE] = text_of(text);
	return sink_put(sink, &notice);
}

static int write_trace(const struct totals *totals, struct output *output, bool is_final)
{
	const struct model *model = totals->history.model;
	autofree struct trace_writer *writer = trace_writer_create(output);
	struct sink *packer = packer_create(&writer->sink, is_final ? PACK_TIGHTLY : PACK_QUICKLY);
	int result = totals_write(&totals->history, packer);

	/* Counting these takes a pass over all live blocks, which a running target would wait for. */
	if (!result && is_final)
		result = write_live_sizes(model, packer);
	if (!result)
		result = checkpoint_end_timeline(model, packer);
	if (!result && !is_final)
		result = put_cut_notice(&model->recording, packer);
	if (packer_finish(packer) || result)
		return -1;
	return trace_writer_finish(writer, model->recording.ended);
}

/* Returns 0 or an errno. Only a final one says what failed. */
static int replace_file(struct totals *totals, bool is_final)
{
	unsigned int flags = totals->output_flags | (is_final ? 0 : OUTPUT_QUIET);
	struct output output;

	if (output_open(&output, totals->path, flags) ||
	    output_close(&output, !write_trace(totals, &output, is_final)))
		return output.error;
	totals->export->bytes = output.bytes;
	return 0;
}

static u64 usual_delay(const struct recording *recording)
{
	u64 delay = time_since_start(recording, recording->ended) / DELAY_DIVISOR;

	return min(max(delay, SHORTEST_DELAY), LONGEST_DELAY);
}

static bool checkpoint_totals(struct export *export, bool is_last_try __attribute__((unused)))
{
	struct totals *totals = totals_of(export);
	u64 now, began = monotonic_time();
	int error;

	if (!totals->path || !export->model->recording.started ||
	    began < max(totals->due, totals->earliest))
		return true;
	error = replace_file(totals, false);
	if (error && error != totals->told_error)
		say("warning: cannot write %s: %s; the recording goes on, and will try again",
		    export->settings.path, strerror(error));
	totals->told_error = error;
	now = monotonic_time();
	totals->earliest = began + DUTY * (now - began);
	totals->due = now + usual_delay(&export->model->recording);
	return true;
}

/* Links are followed only once: after the first replacement, /dev/stdout would lead nowhere. */
static int choose_file(struct totals *totals, const char *path)
{
	struct output trial;

	if (output_open(&trial, path, 0))
		return -1;
	output_close(&trial, false);
	totals->path = realpath(path, NULL) ?: must(strdup(path));
	if (ends_with(path, ".zst"))
		totals->output_flags = OUTPUT_ZSTD;
	return 0;
}

static int open_totals(struct export *export)
{
	struct totals *totals = zalloc(sizeof(*totals));
	const char *path = export->settings.path;

	totals->sink.put = put;
	totals->export = export;
	export->sink = &totals->sink;
	history_init_folding(&totals->history, export->model, export->live);
	if (!output_is_stream(path))
		return choose_file(totals, path);
	return output_open(&export->output, path, export->live ? OUTPUT_LIVE : 0);
}

/* After a failure, the last file that was written stays. */
static int close_totals(struct export *export, bool keep)
{
	struct totals *totals = totals_of(export);

	if (totals->path)
		return keep && !replace_file(totals, true) ? 0 : -1;
	return output_close(&export->output, keep && !write_trace(totals, &export->output, true));
}

const struct export_format totals_format = {
	.output_flags = OUTPUT_BINARY,
	.is_trace = true,
	.open = open_totals,
	.close = close_totals,
	.checkpoint = checkpoint_totals,
};
