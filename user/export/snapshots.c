// SPDX-License-Identifier: GPL-2.0-or-later
/* --every: a directory of small traces, each a checkpoint of the totals and nothing else. */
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
	u64 due;
};

static int is_snapshot(const struct dirent *entry)
{
	return !fnmatch(SNAPSHOT_PATTERN, entry->d_name, 0);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

word_list list_snapshots(const char *directory)
{
	autofree struct dirent **entries = NULL;
	int i, count = scandir(directory, &entries, is_snapshot, by_name);
	word_list paths = {};

	for (i = 0; i < count; i++) {
		vec_push(&paths, format("%s/%s", directory, entries[i]->d_name));
		free(entries[i]);
	}
	return paths;
}

void free_words(word_list *words)
{
	vec_for_each(word, words)
		free(*word);
	vec_free(words);
}

/* In UTC, so that the names sort by time all year. */
static char *snapshot_path(const struct export *export)
{
	const struct recording *recording = &export->model->recording;
	u64 wall_time = recording->wall_time + (recording->ended - recording->started);
	time_t seconds = (time_t)(wall_time / SECOND);
	struct tm fields;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &fields));
	return format("%s/memtrace-%s.%03lluZ.fxt.zst", export->options->output, stamp,
		      wall_time % SECOND / MILLISECOND);
}

static void remove_oldest(const struct options *options)
{
	word_list paths = list_snapshots(options->output);
	size_t i;

	for (i = 0; paths.count - i > options->keep; i++)
		unlink(paths.at[i]);
	free_words(&paths);
}

static int write_snapshot(struct export *export)
{
	autofree char *path = snapshot_path(export);
	autofree struct trace_writer *writer = NULL;
	struct output output;

	if (output_open(&output, path, 0))
		return -1;
	writer = trace_writer_create(&output);
	if (output_close(&output,
			 !checkpoint_write(export->model, &writer->sink, false) &&
				 !trace_writer_finish(writer, export->model->recording.ended)))
		return -1;
	export->bytes += output.bytes;
	remove_oldest(export->options);
	return 0;
}

/* An OOM kill gets a snapshot of its own, while those who caused it are still there. */
static int put(struct sink *sink, const struct mt_event *event)
{
	struct snapshots *snapshots = container_of(sink, struct snapshots, sink);
	bool is_first = !snapshots->due;

	if (likely(event->time < snapshots->due))
		return event->type == MT_OOM ? write_snapshot(snapshots->export) : 0;
	snapshots->due = event->time + snapshots->export->options->every;
	return is_first ? 0 : write_snapshot(snapshots->export);
}

static int open_snapshots(struct export *export)
{
	const char *path = export->options->output;
	struct snapshots *snapshots = zalloc(sizeof(*snapshots));
	bool made = !mkdir(path, 0700);
	int fd = made || errno == EEXIST ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;

	*snapshots = (struct snapshots){ { put }, export };
	export->sink = &snapshots->sink;
	if (fd < 0 || access(path, W_OK))
		return fail("cannot write snapshots into %s: %s; give -o a directory", path,
			    strerror(errno));
	if (made)
		give_to_caller(fd);
	return close(fd);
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
