// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/snapshots.h"
#include "export/export.h"
#include "formats/trace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* After a snapshot that could not be written. */
#define LONGEST_RETRY_DELAY (5 * SECOND)
/* Snapshots are spaced so that they take at most one part in this of the time. */
#define DUTY 4

struct snapshots {
	struct sink sink;
	struct export *export;
	u64 due; /* 0 before the first event */
	bool is_failing;
};

static int is_snapshot(const struct dirent *entry)
{
	return !fnmatch(SNAPSHOT_PATTERN, entry->d_name, 0);
}

path_list list_snapshots(const char *directory)
{
	autofree struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_snapshot, alphasort);
	path_list paths = {};
	int i;

	for (i = 0; i < count; i++) {
		vec_push(&paths, format("%s/%s", directory, entries[i]->d_name));
		free(entries[i]);
	}
	return paths;
}

void free_paths(path_list *paths)
{
	vec_for_each(path, paths)
		free(*path);
	vec_free(paths);
}

/* In UTC, so that the names sort by time even when the clocks go back. */
char *snapshot_path_at(const char *directory, u64 wall_time)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	u64 milliseconds = wall_time % SECOND / MILLISECOND;
	char stamp[sizeof("20260131T030000")];
	struct tm fields;

	gmtime_r(&seconds, &fields);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &fields);
	return format("%s/memtrace-%s.%03lluZ.fxt.zst", directory, stamp, milliseconds);
}

static void remove_oldest(const struct export_settings *settings)
{
	path_list paths = list_snapshots(settings->path);
	size_t excess = less(paths.count, settings->kept_snapshots);
	size_t i;

	for (i = 0; i < excess; i++)
		unlink(paths.at[i]);
	free_paths(&paths);
}

static int write_totals(const struct model *model, enum checkpoint_kind kind, struct output *output)
{
	autofree struct trace_writer *writer = trace_writer_create(output);

	if (checkpoint_write(model, &writer->sink, kind))
		return -1;
	return trace_writer_finish(writer, model->recording.ended);
}

char *snapshot_write(const struct model *model, const char *directory, enum checkpoint_kind kind,
		     struct output *output, unsigned int flags)
{
	char *path = snapshot_path_at(directory, wall_time_at(model, model->recording.ended));

	if (!output_open(output, path, flags) &&
	    !output_close(output, !write_totals(model, kind, output)))
		return path;
	free(path);
	return NULL;
}

/* Returns 0 or an errno. */
static int add_snapshot(struct export *export, enum checkpoint_kind kind, unsigned int flags)
{
	struct output output;
	autofree char *path =
		snapshot_write(export->model, export->settings.path, kind, &output, flags);

	if (!path)
		return output.error;
	export->bytes += output.bytes;
	remove_oldest(&export->settings);
	return 0;
}

/* The notice goes into every later snapshot. */
static void tell_of_gap(struct export *export, int error)
{
	const struct recording *recording = &export->model->recording;
	autofree char *text = format(
		"snapshots are missing from %s after the start, when one could not be written: %s",
		duration_text(time_since_start(recording, recording->ended)).text, strerror(error));

	put_notice(&export->model->sink, recording->ended, true, text);
	say("warning: cannot write a snapshot into %s: %s; the recording goes on, and will try again",
	    export->settings.path, strerror(error));
}

/* Returns how long the next one is to wait. The work on this one began at @began. */
static u64 add_interim_snapshot(struct snapshots *snapshots, u64 began)
{
	struct export *export = snapshots->export;
	u64 delay = export->settings.snapshot_interval;
	int error = add_snapshot(export, INTERIM_SNAPSHOT, OUTPUT_QUIET);

	if (error && !snapshots->is_failing)
		tell_of_gap(export, error);
	if (!error && snapshots->is_failing)
		say("snapshots are being written again");
	snapshots->is_failing = error;
	if (error)
		delay = min(delay, LONGEST_RETRY_DELAY);
	return max(delay, DUTY * (monotonic_time() - began));
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct snapshots *snapshots = container_of(sink, struct snapshots, sink);

	/* An OOM kill gets a snapshot of its own, while those who caused it are still there. */
	if (likely(event->time < snapshots->due)) {
		if (unlikely(event->type == MT_OOM))
			add_interim_snapshot(snapshots, monotonic_time());
	} else if (snapshots->due && recording_finds_lost(&snapshots->export->model->recording)) {
		snapshots->export->scan_wanted_at = monotonic_time();
		snapshots->due = MAX_TIME;
	} else if (snapshots->due) {
		snapshots->due = event->time + add_interim_snapshot(snapshots, monotonic_time());
	} else {
		snapshots->due = event->time + snapshots->export->settings.snapshot_interval;
	}
	return 0;
}

void snapshots_go_on(struct export *export)
{
	struct snapshots *snapshots = container_of(export->sink, struct snapshots, sink);

	snapshots->due = export->model->recording.ended +
			 add_interim_snapshot(snapshots, export->scan_wanted_at);
	export->scan_wanted_at = 0;
}

/* Returns -1 with errno set, and says nothing. */
static int make_writable_directory(const char *path)
{
	bool made = !mkdir(path, S_IRWXU);
	int fd;

	if (!made && errno != EEXIST)
		return -1;
	fd = open(path, O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	if (made)
		give_to_caller(fd);
	close(fd);
	return access(path, W_OK);
}

static int open_snapshots(struct export *export)
{
	const char *path = export->settings.path;
	struct snapshots *snapshots = zalloc(sizeof(*snapshots));

	snapshots->sink.put = put;
	snapshots->export = export;
	export->sink = &snapshots->sink;
	if (make_writable_directory(path))
		return fail("cannot write snapshots into %s: %s; give -o a directory", path,
			    strerror(errno));
	return 0;
}

static int close_snapshots(struct export *export, bool keep)
{
	return keep && !add_snapshot(export, SNAPSHOT, 0) ? 0 : -1;
}

const struct export_format snapshot_format = {
	.is_trace = true,
	.open = open_snapshots,
	.close = close_snapshots,
};
