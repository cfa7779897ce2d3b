// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * --max-size: a flight recorder.
 *
 * When the file has taken a third of the room, a second one, FILE.next, begins
 * with a checkpoint and gets the same events. When the two fill the room, it
 * replaces the first. Each is a whole trace at every moment.
 */
#include "export/export.h"
#include "formats/trace.h"
#include "model/checkpoint.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* What both writers may have in their buffers and their compressors', and write at the end. */
#define SLACK_BYTES (2 * 192 << 10)

struct segment {
	struct output output;
	struct trace_writer *writer; /* NULL if there is none */
	u64 checkpoint_bytes;
};

struct rolling {
	struct sink sink;
	struct export *export;
	struct segment segments[2], *current, *next;
	char *next_path;
	u64 room;
	bool warned;
};

static struct rolling *rolling_of(const struct export *export)
{
	return container_of(export->sink, struct rolling, sink);
}

static int open_segment(struct rolling *rolling, struct segment *segment, const char *path)
{
	const char *suffix = strrchr(rolling->export->options->output, '.') ?: "";

	if (output_open(&segment->output, path,
			OUTPUT_LIVE | (strcmp(suffix, ".zst") ? 0 : OUTPUT_ZSTD)))
		return -1;
	segment->writer = trace_writer_create(&segment->output);
	return 0;
}

static int close_segment(struct segment *segment)
{
	free(segment->writer);
	segment->writer = NULL;
	return output_close(&segment->output, true);
}

static int begin_next(struct rolling *rolling)
{
	struct segment *next = rolling->next;

	if (open_segment(rolling, next, rolling->next_path) ||
	    checkpoint_write(rolling->export->model, &next->writer->sink, true) ||
	    trace_writer_flush(next->writer))
		return -1;
	next->checkpoint_bytes = next->output.bytes;
	if (next->checkpoint_bytes > rolling->room / 4 && !rolling->warned) {
		rolling->warned = true;
		say("warning: what is live takes %s by itself, so the files will pass --max-size; raise it, name a .zst file, or add --sample-bytes",
		    size_text(next->checkpoint_bytes).text);
	}
	return 0;
}

static int replace_current(struct rolling *rolling)
{
	const char *path = rolling->export->options->output;
	struct segment *old = rolling->current;

	if (trace_writer_flush(rolling->next->writer))
		return -1;
	if (rename(rolling->next_path, path))
		return fail("cannot replace %s: %s", path, strerror(errno));
	rolling->current = rolling->next;
	rolling->current->output.name = path;
	rolling->next = old;
	return close_segment(old);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct rolling *rolling = container_of(sink, struct rolling, sink);
	struct segment *current = rolling->current, *next = rolling->next;
	u64 checkpoint = max(current->checkpoint_bytes, next->checkpoint_bytes);
	/* A checkpoint that outgrows its share takes more room, or no events would fit. */
	u64 room = max(rolling->room, 4 * checkpoint);

	if (sink_put(&current->writer->sink, event) ||
	    (next->writer && sink_put(&next->writer->sink, event)))
		return -1;
	rolling->export->bytes = current->output.bytes;
	if (next->writer)
		return current->output.bytes + next->output.bytes < room ? 0 :
									   replace_current(rolling);
	return current->output.bytes < room / 3 ? 0 : begin_next(rolling);
}

static int open_rolling(struct export *export)
{
	struct rolling *rolling = zalloc(sizeof(*rolling));
	const char *path = export->options->output;
	struct stat status;

	*rolling = (struct rolling){ { put },
				     export,
				     .room = export->options->max_size - SLACK_BYTES };
	rolling->current = &rolling->segments[0];
	rolling->next = &rolling->segments[1];
	rolling->next_path = format("%s.next", path);
	export->sink = &rolling->sink;
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return fail("--max-size replaces its file as it goes, and %s is not a plain one",
			    path);
	return open_segment(rolling, rolling->current, path);
}

static int flush_rolling(struct export *export)
{
	struct rolling *rolling = rolling_of(export);

	return trace_writer_flush(rolling->current->writer) ?:
		       rolling->next->writer ? trace_writer_flush(rolling->next->writer) :
					       0;
}

static int close_rolling(struct export *export, bool keep)
{
	struct rolling *rolling = rolling_of(export);

	if (rolling->next->writer) {
		close_segment(rolling->next);
		unlink(rolling->next_path);
	}
	keep = keep &&
	       !trace_writer_finish(rolling->current->writer, export->model->recording.ended);
	return close_segment(rolling->current) ?: -!keep;
}

const struct export_format rolling_format = {
	.is_trace = true,
	.open = open_rolling,
	.flush = flush_rolling,
	.close = close_rolling,
};
