// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/load.h"
#include "analysis/wrappers.h"
#include "cli/source.h"
#include "formats/claim.h"

#include <sys/stat.h>

#define ENOUGH_SNAPSHOTS 5

char *trace_path(const char *given)
{
	path_list snapshots;
	char *newest;

	if (!is_directory(given))
		return must(strdup(given));
	snapshots = list_snapshots(given);
	if (!snapshots.count) {
		say("%s is a directory with no snapshot (%s) that can be read; name a trace file",
		    given, SNAPSHOT_PATTERN);
		return NULL;
	}
	newest = must(strdup(snapshots.at[snapshots.count - 1]));
	free_paths(&snapshots);
	return newest;
}

static int read_given(const struct options *options, const word_list *given, struct sink *sink)
{
	struct source source = {};
	int result = 0;

	vec_for_each(name, given) {
		vec_push(&source.paths, trace_path(*name));
		if (!source.paths.at[source.paths.count - 1])
			result = -1;
	}
	if (!result)
		result = read_as_asked(options, &source, sink);
	free_paths(&source.paths);
	map_free(&source.own_pids);
	return result;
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

int load_traces(const struct options *options, const word_list *given, struct model *model,
		struct sink *next)
{
	struct tee tee;
	struct sink *sink = join_sinks(&tee, &model->sink, next);
	/* Asked first: a recording that ends meanwhile has written its final snapshot. */
	bool is_recording = is_being_recorded(given);

	if (read_given(options, given, sink))
		return -1;
	if (!has_directory(given) || !(model->recording.flags & MT_TRACE_INTERIM))
		return 0;
	if (is_recording)
		return put_notice(sink, model->recording.ended, false,
				  "the recording is still going on");
	return put_notice(
		sink, model->recording.ended, true,
		"the recording left no final snapshot, so all that followed this one is missing: the disk was full, or fxtread was killed");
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
	bool is_usable = false;

	snapshot->ignores_threads = true;
	if (!read_as_it_is(&source, &snapshot->sink))
		is_usable = is_earlier_part(&snapshot->recording, &history->model->recording);
	if (is_usable)
		history_add(history, snapshot);
	model_free(snapshot);
	return is_usable;
}

static void add_snapshots(struct history *history, const char *directory)
{
	path_list paths = list_snapshots(directory);
	size_t used = 0;

	vec_for_each(path, &paths)
		if (add_snapshot(history, path))
			used++;
	if (used < paths.count)
		say("note: %zu of %zu snapshots are of the newest recording; only those were compared",
		    used, paths.count);
	if (used < ENOUGH_SNAPSHOTS)
		say("note: finding what keeps growing takes %d snapshots or more",
		    ENOUGH_SNAPSHOTS);
	free_paths(&paths);
}

int load_history(const struct options *options, const word_list *given, struct model *model,
		 struct history *history)
{
	model->ignores_threads = true;
	history_init(history, model);
	if (load_traces(options, given, model, &history->sink))
		return -1;
	mark_wrappers(model);
	if (given->count == 1 && has_directory(given))
		add_snapshots(history, given->at[0]);
	else
		history_add(history, model);
	return 0;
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
