// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/load.h"
#include "analysis/wrappers.h"
#include "cli/members/directory.h"
#include "cli/source.h"
#include "formats/claim.h"
#include "formats/trace.h"

#include <sys/stat.h>
#include <unistd.h>

#define ENOUGH_SNAPSHOTS 5

/* Empty after a failure. */
static path_list snapshots_in(const char *directory)
{
	path_list snapshots = list_snapshots(directory);

	if (snapshots.count)
		return snapshots;
	if (access(directory, R_OK))
		fail_to_open(directory);
	else
		say("%s is a directory with no snapshot (%s) that can be read; name a trace file",
		    directory, SNAPSHOT_PATTERN);
	return snapshots;
}

static char *copy_of_last(const path_list *paths)
{
	return paths->count ? must(strdup(paths->at[paths->count - 1])) : NULL;
}

char *trace_path(const char *given)
{
	path_list snapshots;
	char *newest;

	if (!is_directory(given))
		return must(strdup(given));
	snapshots = snapshots_in(given);
	newest = copy_of_last(&snapshots);
	free_paths(&snapshots);
	return newest;
}

/* The files that the TRACE operands stand for. */
struct traces {
	struct source source;
	path_list snapshots; /* of a directory by itself, up to the one that is the source */
	bool omits_newest; /* of that directory */
};

static int find_snapshots(const struct options *options, const char *directory,
			  struct traces *traces)
{
	autofree char *newest = NULL;

	traces->snapshots = snapshots_in(directory);
	newest = copy_of_last(&traces->snapshots);
	if (!newest)
		return -1;
	if (selects_members(options) &&
	    keep_snapshots_of(wanted_by(options), directory, &traces->snapshots))
		return -1;
	vec_push(&traces->source.paths, copy_of_last(&traces->snapshots));
	traces->omits_newest = strcmp(traces->source.paths.at[0], newest) != 0;
	return 0;
}

static int find_traces(const struct options *options, const word_list *given, struct traces *traces)
{
	int result = 0;

	if (given->count == 1 && is_directory(given->at[0]))
		return find_snapshots(options, given->at[0], traces);
	vec_for_each(name, given) {
		char *path = trace_path(*name);

		vec_push(&traces->source.paths, path);
		if (!path)
			result = -1;
	}
	return result;
}

static void traces_free(struct traces *traces)
{
	free_paths(&traces->source.paths);
	map_free(&traces->source.own_pids);
	free_paths(&traces->snapshots);
}

static bool is_being_recorded(const word_list *given)
{
	vec_for_each(name, given)
		if (is_directory(*name) && output_is_claimed(*name))
			return true;
	return false;
}

static bool has_directory(const word_list *given)
{
	vec_for_each(name, given)
		if (is_directory(*name))
			return true;
	return false;
}

/* Fills zeroed @traces, even if it fails. */
static int read_traces(const struct options *options, const word_list *given, struct traces *traces,
		       struct model *model, struct sink *next)
{
	struct tee tee;
	struct sink *sink = join_sinks(&tee, &model->sink, next);
	/* Asked first: a recording that ends meanwhile has written its final snapshot. */
	bool is_recording = is_being_recorded(given);

	if (find_traces(options, given, traces) || read_as_asked(options, &traces->source, sink))
		return -1;
	if (traces->omits_newest)
		return put_notice(sink, model->recording.ended, false,
				  "later snapshots were not read, since these processes had ended");
	if (!has_directory(given) || !(model->recording.flags & MT_TRACE_INTERIM))
		return 0;
	if (is_recording)
		return put_notice(sink, model->recording.ended, false, STILL_RECORDING);
	return put_notice(
		sink, model->recording.ended, true,
		"the recording left no final snapshot, so all that followed this one is missing: the disk was full, or fxtread was killed");
}

int load_traces(const struct options *options, const word_list *given, struct model *model,
		struct sink *next)
{
	struct traces traces = {};
	int result = read_traces(options, given, &traces, model, next);

	traces_free(&traces);
	return result;
}

/*
 * A history finds the processes of an earlier snapshot in its own model, and so passes over those
 * that were not selected. But it knows cgroups by their position, so the same ones must be left out.
 */
struct snapshot_reader {
	struct sink sink;
	const struct model *selected;
	struct model *snapshot;
};

static int put_to_snapshot(struct sink *sink, const struct mt_event *event)
{
	struct snapshot_reader *reader = container_of(sink, struct snapshot_reader, sink);

	if (event->type == MT_GROUP) {
		autofree char *path = text_dup(event->text[MT_TEXT_GROUP_CGROUP]);

		if (!model_cgroup(reader->selected, path))
			return 0;
	}
	return sink_put(&reader->snapshot->sink, event);
}

static bool is_earlier_part(const struct recording *part, const struct recording *whole)
{
	return part->wall_time == whole->wall_time && part->ended <= whole->ended;
}

/* Returns false for one that has been removed meanwhile, or is from another recording. */
static bool add_snapshot(struct history *history, char **path)
{
	struct source source = { .paths = { .at = path, .count = 1 } };
	struct model *snapshot = model_create();
	struct snapshot_reader reader = { { put_to_snapshot }, history->model, snapshot };
	bool is_usable = false;

	snapshot->ignores_threads = true;
	if (!read_as_it_is(&source, &reader.sink))
		is_usable = is_earlier_part(&snapshot->recording, &history->model->recording);
	if (is_usable)
		history_add(history, snapshot);
	model_free(snapshot);
	return is_usable;
}

static void add_snapshots(struct history *history, const path_list *paths)
{
	size_t used = 0;

	vec_for_each(path, paths)
		if (add_snapshot(history, path))
			used++;
	if (used < paths->count)
		say("note: %zu of %zu snapshots are of the newest recording; only those were compared",
		    used, paths->count);
	if (used < ENOUGH_SNAPSHOTS)
		say("note: finding what keeps growing takes %d snapshots or more",
		    ENOUGH_SNAPSHOTS);
}

static void finish_history(struct history *history, struct model *model, const path_list *snapshots)
{
	mark_wrappers(model);
	if (snapshots->count)
		add_snapshots(history, snapshots);
	else
		history_add(history, model);
}

int load_history(const struct options *options, const word_list *given, struct model *model,
		 struct history *history)
{
	struct traces traces = {};
	int result;

	model->ignores_threads = true;
	history_init(history, model);
	result = read_traces(options, given, &traces, model, &history->sink);
	if (!result)
		finish_history(history, model, &traces.snapshots);
	traces_free(&traces);
	return result;
}

static int read_suppressions(const char *path, struct suppressions *suppressions)
{
	struct input input;
	int result;

	if (input_open(&input, path))
		return -1;
	result = suppression_file_read(&input, &suppressions->patterns);
	input_close(&input);
	return result;
}

int load_suppressions(const struct options *options, struct suppressions *suppressions)
{
	*suppressions = (struct suppressions){ .no_built_in = options->no_default_suppressions };
	vec_for_each(path, &options->suppressions)
		if (read_suppressions(*path, suppressions))
			return -1;
	return 0;
}

static bool is_same_regular_file(const char *a_path, const char *b_path)
{
	struct stat a, b;

	if (stat(a_path, &a) || stat(b_path, &b))
		return false;
	return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int check_not_input(const struct options *options, const char *output)
{
	if (!output)
		return 0;
	if (output_is_claimed(output))
		return fail("fxtread is recording to %s; give the output another name", output);
	vec_for_each(input, &options->operands)
		if (is_same_regular_file(*input, output))
			return fail("%s is the trace itself; give the output another name", output);
	return 0;
}
