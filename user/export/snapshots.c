// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/snapshots.h"
#include "export/export.h"
#include "formats/trace.h"
#include "model/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct snapshots {
	struct sink sink;
	struct export *export;
	u64 due; /* 0 before the first event */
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
static char *snapshot_path(const struct export *export)
{
	const struct recording *recording = &export->model->recording;
	u64 wall_time = recording->wall_time + (recording->ended - recording->started);
	time_t seconds = (time_t)(wall_time / SECOND);
	u64 milliseconds = wall_time % SECOND / MILLISECOND;
	char stamp[sizeof("20260131T030000")];
	struct tm fields;

	gmtime_r(&seconds, &fields);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", &fields);
	return format("%s/memtrace-%s.%03lluZ.fxt.zst", export->settings.path, stamp, milliseconds);
}

static void remove_oldest(const struct export_settings *settings)
{
	path_list paths = list_snapshots(settings->path);
	size_t excess = paths.count - min(paths.count, settings->kept_snapshots);
	size_t i;

	for (i = 0; i < excess; i++)
		unlink(paths.at[i]);
	free_paths(&paths);
}

static int write_totals(const struct model *model, struct output *output)
{
	autofree struct trace_writer *writer = trace_writer_create(output);

	if (checkpoint_write(model, &writer->sink, false))
		return -1;
	return trace_writer_finish(writer, model->recording.ended);
}

static int write_snapshot(struct export *export)
{
	autofree char *path = snapshot_path(export);
	struct output output;
	bool written;

	if (output_open(&output, path, 0))
		return -1;
	written = !write_totals(export->model, &output);
	if (output_close(&output, written))
		return -1;
	export->bytes += output.bytes;
	remove_oldest(&export->settings);
	return 0;
}

static int put(struct sink *sink, const struct mt_event *event)
{
	struct snapshots *snapshots = container_of(sink, struct snapshots, sink);
	bool is_first = !snapshots->due;

	/* An OOM kill gets a snapshot of its own, while those who caused it are still there. */
	if (likely(event->time < snapshots->due))
		return event->type == MT_OOM ? write_snapshot(snapshots->export) : 0;
	snapshots->due = event->time + snapshots->export->settings.snapshot_interval;
	return is_first ? 0 : write_snapshot(snapshots->export);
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
	return keep ? write_snapshot(export) : -1;
}

const struct export_format snapshot_format = {
	.is_trace = true,
	.open = open_snapshots,
	.close = close_snapshots,
};
