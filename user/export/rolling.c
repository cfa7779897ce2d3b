// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * --max-size: a flight recorder.
 *
 * When the file has taken a third of the room, a second one, FILE.next, begins
 * with a checkpoint and gets the same events. When the two fill the room, it
 * replaces the first. Each is a whole trace at every moment.
 *
 * If no checkpoint can be written in time, the file stops following the events.
 * The model has them all, so any later checkpoint makes up for that. While none
 * fits, the file is replaced again and again by the totals, folded until they do.
 */
#include "export/export.h"
#include "formats/trace.h"
#include "model/checkpoint.h"
#include "model/fold.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* What a writer may have in its buffer and its compressor's, and write at the end. */
#define HELD_BACK_BYTES (192 << 10)
#define NEXT_FILE_DIVISOR 3
/* With room for fewer checkpoints than this, too few events would fit. */
#define CHECKPOINTS_IN_ROOM 4
/* After a checkpoint that failed. Such tries take at most one part in DUTY of the time. */
#define RETRY_DELAY SECOND
#define DUTY 20
/* No site takes less in a snapshot, even compressed. */
#define LEAST_SITE_BYTES 16
#define ONLY_TOTALS \
	"while what is live does not fit in --max-size, only totals are kept, with threads folded together and no growth; raise it, name a .zst file, add --sample-bytes, or use --every"

struct trace_file {
	struct output output;
	struct trace_writer *writer; /* NULL unless it follows the events */
};

struct rolling {
	struct sink sink;
	struct export *export;
	struct trace_file files[2];
	struct trace_file *current, *next;
	char *next_path;
	u64 room; /* for both files */
	u64 retry_due;
	int told_error;
	bool told_of_totals;
};

static struct rolling *rolling_of(const struct export *export)
{
	return container_of(export->sink, struct rolling, sink);
}

/* The name that was asked for decides on compression, since FILE.next will get that name. */
static int open_file(struct rolling *rolling, struct trace_file *file, const char *path,
		     unsigned int flags)
{
	if (ends_with(rolling->export->settings.path, ".zst"))
		flags |= OUTPUT_ZSTD;
	if (output_open(&file->output, path, flags | OUTPUT_LIVE))
		return -1;
	file->output.is_quiet = true;
	file->writer = trace_writer_create(&file->output);
	return 0;
}

/* Without an end record, it reads as cut short. */
static int close_file(struct trace_file *file)
{
	if (!file->writer)
		return -1;
	trace_writer_flush(file->writer);
	free(file->writer);
	file->writer = NULL;
	return output_close(&file->output, true);
}

static void discard_next(struct rolling *rolling)
{
	close_file(rolling->next);
	unlink(rolling->next_path);
}

static int replace_current(struct rolling *rolling)
{
	struct trace_file *old = rolling->current, *next = rolling->next;

	if (next->writer && trace_writer_flush(next->writer)) {
		discard_next(rolling);
		return -1;
	}
	if (rename(rolling->next_path, rolling->export->settings.path)) {
		next->output.error = errno;
		discard_next(rolling);
		return -1;
	}
	rolling->current = next;
	rolling->next = old;
	rolling->export->bytes = next->output.bytes;
	close_file(old);
	return 0;
}

/* A file that follows the events leaves room for a checkpoint beside it. */
static bool is_full(const struct rolling *rolling)
{
	u64 bytes = rolling->current->output.bytes;

	if (rolling->next->writer)
		return bytes + rolling->next->output.bytes >= rolling->room;
	return bytes >= rolling->room - rolling->room / CHECKPOINTS_IN_ROOM;
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct rolling *rolling = container_of(sink, struct rolling, sink);
	struct trace_file *current = rolling->current, *next = rolling->next;

	if (!current->writer)
		return 0;
	if (next->writer && sink_put(&next->writer->sink, event))
		discard_next(rolling);
	if (likely(!sink_put(&current->writer->sink, event) && !is_full(rolling))) {
		rolling->export->bytes = current->output.bytes;
		return 0;
	}
	if (!next->writer || replace_current(rolling))
		close_file(current);
	return 0;
}

/* Begin the next file with @model, in @limit bytes at most. Returns 0 or an errno. */
static int begin_next(struct rolling *rolling, const struct model *model, enum checkpoint_kind kind,
		      u64 limit)
{
	struct trace_file *next = rolling->next;

	if (open_file(rolling, next, rolling->next_path, OUTPUT_QUIET))
		return next->output.error;
	next->output.limit = limit;
	if (checkpoint_write(model, &next->writer->sink, kind) ||
	    trace_writer_flush(next->writer)) {
		discard_next(rolling);
		return next->output.error;
	}
	next->output.limit = 0;
	return 0;
}

/* Returns 0 or an errno. */
static int write_checkpoint(struct rolling *rolling)
{
	int error = begin_next(rolling, rolling->export->model, WITH_BLOCKS,
			       rolling->room / CHECKPOINTS_IN_ROOM);

	if (!error && !rolling->current->writer && replace_current(rolling))
		return rolling->next->output.error;
	return error;
}

/* Begin the next file with as much of @copy as fits. Returns 0 or an errno. */
static int begin_with_totals(struct rolling *rolling, struct model *copy)
{
	u64 max_size = rolling->export->settings.max_size;
	/* What follows them is only the end, which is far smaller than what a writer may hold back. */
	u64 limit = min(max_size / 2, max_size - rolling->current->output.bytes) - MT_SMALLEST_PAGE;
	size_t nr_sites = limit / LEAST_SITE_BYTES;
	int error = begin_next(rolling, copy, SNAPSHOT, limit);

	for (; error == EFBIG && nr_sites; nr_sites -= (nr_sites + 2) / 3) {
		model_shrink(copy, nr_sites);
		error = begin_next(rolling, copy, SNAPSHOT, limit);
	}
	return error;
}

/* Replace the file by the totals alone. Returns 0 or an errno. */
static int write_totals(struct rolling *rolling, bool is_final)
{
	struct model *model = rolling->export->model;
	u64 now = model->recording.ended;
	struct model *copy;
	int error;

	put_notice(&model->sink, now, false, ONLY_TOTALS);
	if (!rolling->told_of_totals && !is_final)
		say("note: " ONLY_TOTALS);
	rolling->told_of_totals = true;
	copy = model_copy_totals(model);
	error = begin_with_totals(rolling, copy);
	if (!error && is_final) {
		trace_writer_finish(rolling->next->writer, now);
		vec_for_each(notice, &copy->recording.notices)
			put_notice(&model->sink, now, notice->incomplete, notice->text);
	}
	model_free(copy);
	if (error)
		return error;
	if (replace_current(rolling))
		return rolling->next->output.error;
	return close_file(rolling->current) ? rolling->current->output.error : 0;
}

static bool needs_checkpoint(const struct rolling *rolling)
{
	const struct trace_file *current = rolling->current;

	if (rolling->next->writer || monotonic_time() < rolling->retry_due)
		return false;
	return !current->writer || current->output.bytes >= rolling->room / NEXT_FILE_DIVISOR;
}

static bool checkpoint_rolling(struct export *export, bool is_last_try)
{
	struct rolling *rolling = rolling_of(export);
	u64 began, now;
	int error;

	if (!needs_checkpoint(rolling))
		return true;
	began = monotonic_time();
	error = write_checkpoint(rolling);
	if (!error)
		return true;
	if (error == EFBIG && !is_last_try)
		return false;
	if (error == EFBIG)
		error = rolling->current->writer ? 0 : write_totals(rolling, false);
	if (error && error != rolling->told_error)
		say("warning: cannot write %s: %s; the recording goes on, and will try again",
		    rolling->next_path, strerror(error));
	rolling->told_error = error;
	now = monotonic_time();
	rolling->retry_due = now + max(RETRY_DELAY, DUTY * (now - began));
	return true;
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
	return open_file(rolling, rolling->current, path, 0);
}

static int flush_rolling(struct export *export)
{
	struct rolling *rolling = rolling_of(export);

	if (rolling->next->writer && trace_writer_flush(rolling->next->writer))
		discard_next(rolling);
	if (rolling->current->writer && trace_writer_flush(rolling->current->writer)) {
		discard_next(rolling);
		close_file(rolling->current);
	}
	return 0;
}

static int finish_file(struct trace_file *file, u64 time)
{
	if (file->writer)
		trace_writer_finish(file->writer, time);
	return close_file(file);
}

/* After a failure the current file stays, and reads as cut short. */
static int close_rolling(struct export *export, bool keep)
{
	struct rolling *rolling = rolling_of(export);
	u64 now = export->model->recording.ended;
	int error;

	discard_next(rolling);
	if (!keep) {
		close_file(rolling->current);
		return -1;
	}
	if (!finish_file(rolling->current, now))
		return 0;
	error = write_checkpoint(rolling);
	if (error == EFBIG) {
		fold_ended_processes(export->model, (struct kept_processes){});
		error = write_checkpoint(rolling);
	}
	if (!error && finish_file(rolling->current, now))
		error = rolling->current->output.error;
	else if (error == EFBIG)
		error = write_totals(rolling, true);
	if (error)
		return fail("cannot write the end of %s: %s", export->settings.path,
			    strerror(error));
	return 0;
}

const struct export_format rolling_format = {
	.is_trace = true,
	.flush = flush_rolling,
	.open = open_rolling,
	.close = close_rolling,
	.checkpoint = checkpoint_rolling,
};
