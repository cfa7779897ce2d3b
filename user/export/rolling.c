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

/* What a writer may have in its buffer and its compressor's, and write at the end. */
#define HELD_BACK_BYTES (192 << 10)
#define NEXT_FILE_DIVISOR 3
/* With room for fewer checkpoints than this, too few events would fit. */
#define CHECKPOINTS_IN_ROOM 4

struct trace_file {
	struct output output;
	struct trace_writer *writer; /* NULL while it is not open */
	u64 checkpoint_bytes;
};

struct rolling {
	struct sink sink;
	struct export *export;
	struct trace_file files[2];
	struct trace_file *current, *next;
	char *next_path;
	u64 room; /* for both files */
	bool warned;
};

static struct rolling *rolling_of(const struct export *export)
{
	return container_of(export->sink, struct rolling, sink);
}

/* The name that was asked for decides on compression, since FILE.next will get that name. */
static int open_file(struct rolling *rolling, struct trace_file *file, const char *path)
{
	const char *suffix = strrchr(rolling->export->settings.path, '.');
	unsigned int flags = OUTPUT_LIVE;

	if (suffix && !strcmp(suffix, ".zst"))
		flags |= OUTPUT_ZSTD;
	if (output_open(&file->output, path, flags))
		return -1;
	file->writer = trace_writer_create(&file->output);
	return 0;
}

static int close_file(struct trace_file *file)
{
	free(file->writer);
	file->writer = NULL;
	return output_close(&file->output, true);
}

static int begin_next(struct rolling *rolling)
{
	struct trace_file *next = rolling->next;

	if (open_file(rolling, next, rolling->next_path) ||
	    checkpoint_write(rolling->export->model, &next->writer->sink, true) ||
	    trace_writer_flush(next->writer))
		return -1;
	next->checkpoint_bytes = next->output.bytes;
	if (next->checkpoint_bytes > rolling->room / CHECKPOINTS_IN_ROOM && !rolling->warned) {
		rolling->warned = true;
		say("warning: what is live takes %s by itself, so the files will pass --max-size; raise it, name a .zst file, or add --sample-bytes",
		    size_text(next->checkpoint_bytes).text);
	}
	return 0;
}

static int replace_current(struct rolling *rolling)
{
	const char *path = rolling->export->settings.path;
	struct trace_file *old = rolling->current;

	if (trace_writer_flush(rolling->next->writer))
		return -1;
	if (rename(rolling->next_path, path))
		return fail("cannot replace %s: %s", path, strerror(errno));
	rolling->current = rolling->next;
	rolling->current->output.name = path;
	rolling->next = old;
	return close_file(old);
}

/* More than was asked for, if the checkpoints are too large for that. */
static u64 usable_room(const struct rolling *rolling)
{
	u64 checkpoint = max(rolling->current->checkpoint_bytes, rolling->next->checkpoint_bytes);

	return max(rolling->room, CHECKPOINTS_IN_ROOM * checkpoint);
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct rolling *rolling = container_of(sink, struct rolling, sink);
	struct trace_file *current = rolling->current;
	struct trace_file *next = rolling->next;
	u64 room = usable_room(rolling);

	if (sink_put(&current->writer->sink, event))
		return -1;
	if (next->writer && sink_put(&next->writer->sink, event))
		return -1;
	rolling->export->bytes = current->output.bytes;
	if (!next->writer && current->output.bytes >= room / NEXT_FILE_DIVISOR)
		return begin_next(rolling);
	if (next->writer && current->output.bytes + next->output.bytes >= room)
		return replace_current(rolling);
	return 0;
}

static int open_rolling(struct export *export)
{
	struct rolling *rolling = zalloc(sizeof(*rolling));
	const char *path = export->settings.path;
	struct stat status;

	rolling->sink.put = put;
	rolling->export = export;
	rolling->current = &rolling->files[0];
	rolling->next = &rolling->files[1];
	rolling->next_path = format("%s.next", path);
	rolling->room = export->settings.max_size - ARRAY_SIZE(rolling->files) * HELD_BACK_BYTES;
	export->sink = &rolling->sink;
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return fail("--max-size replaces its file as it goes, and %s is not a plain one",
			    path);
	return open_file(rolling, rolling->current, path);
}

static int flush_rolling(struct export *export)
{
	struct rolling *rolling = rolling_of(export);

	if (trace_writer_flush(rolling->current->writer))
		return -1;
	return rolling->next->writer ? trace_writer_flush(rolling->next->writer) : 0;
}

/* After a failure the current file stays, and reads as cut short. */
static int close_rolling(struct export *export, bool keep)
{
	struct rolling *rolling = rolling_of(export);
	int result = -1;

	if (rolling->next->writer) {
		close_file(rolling->next);
		unlink(rolling->next_path);
	}
	if (keep)
		result = trace_writer_finish(rolling->current->writer,
					     export->model->recording.ended);
	if (close_file(rolling->current))
		return -1;
	return result;
}

const struct export_format rolling_format = {
	.is_trace = true,
	.flush = flush_rolling,
	.open = open_rolling,
	.close = close_rolling,
};
