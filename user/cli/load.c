// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/load.h"
#include "cli/selection.h"
#include "export/snapshots.h"
#include "formats/memtrack.h"
#include "formats/trace.h"
#include "symbols/resymbolize.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENOUGH_SNAPSHOTS 5
#define DEBUGINFOD_VARIABLE "DEBUGINFOD_URLS"

int search_from_options(struct debug_search *search, const struct options *options)
{
	const char *servers = getenv(DEBUGINFOD_VARIABLE);

	*search = (struct debug_search){ .use_debuginfod = options->debuginfod };
	if (options->debuginfod && (!servers || !*servers))
		return fail("--debuginfod has no server to ask; set " DEBUGINFOD_VARIABLE);
	vec_for_each(directory, &options->symbols) {
		if (access(*directory, R_OK))
			return fail("cannot search %s for symbols: %s", *directory,
				    strerror(errno));
		vec_push(&search->directories, *directory);
	}
	return 0;
}

struct tee {
	struct sink sink;
	struct sink *first, *second;
};

static int put_both(struct sink *sink, const struct mt_event *event)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	return sink_put(tee->first, event) ?: sink_put(tee->second, event);
}

static int read_events(struct input *input, struct sink *sink)
{
	return input_fill(input, 1)	  ?:
		       is_artifact(input) ? memtrack_read(input, sink) :
					    trace_read(input, sink);
}

static int read_with_symbols(const struct options *options, struct input *input, struct sink *sink)
{
	struct resymbolizer resymbolizer;
	struct debug_search search;
	int result;

	if (!options->symbols.count && !options->debuginfod)
		return read_events(input, sink);
	result = search_from_options(&search, options);
	resymbolizer_init(&resymbolizer, &search, sink);
	result = result ?: read_events(input, &resymbolizer.sink);
	if (!result && !resymbolizer.renamed)
		say("note: no debug file both matches a build id in the trace and adds names to it");
	resymbolizer_free(&resymbolizer);
	debug_search_free(&search);
	return result;
}

static int read_file(const struct options *options, const char *path, struct sink *sink)
{
	struct input input;
	int result;

	if (input_open(&input, path))
		return -1;
	result = read_with_symbols(options, &input, sink);
	input_close(&input);
	return result;
}

struct clock {
	struct sink sink;
	u64 time;
};

static int note_time(struct sink *sink, const struct mt_event *event)
{
	container_of(sink, struct clock, sink)->time = event->time;
	return 0;
}

static bool needs_end(struct moment moment)
{
	return moment.kind == BEFORE_END || moment.kind == TIME_OF_DAY;
}

static int find_end(const char *path, u64 *end)
{
	struct clock clock = { { note_time } };
	struct stat status;

	if (!strcmp(path, "-") || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		return fail(
			"that time needs the trace read twice, which a pipe cannot be; save it to a file first");
	if (read_file(&(struct options){}, path, &clock.sink))
		return -1;
	*end = clock.time;
	return 0;
}

static int read_selection(const struct options *options, const char *path, struct sink *sink)
{
	struct selection selection = { .from = options->from, .until = options->until };
	int result = 0;

	if (!options->pids.count && !options->from.kind && !options->until.kind)
		return read_file(options, path, sink);
	selection_init(&selection, sink);
	selection.pids = options->pids;
	if (needs_end(options->from) || needs_end(options->until))
		result = find_end(path, &selection.ended);
	result = result						   ?:
			 read_file(options, path, &selection.sink) ?:
			 selection_check(&selection, path);
	selection_free(&selection);
	return result;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISDIR(status.st_mode);
}

char *trace_path(const char *given)
{
	path_list snapshots = is_directory(given) ? list_snapshots(given) : (path_list){};
	char *path = snapshots.count ? snapshots.at[--snapshots.count] : NULL;

	free_paths(&snapshots);
	if (!is_directory(given))
		return must(strdup(given));
	if (!path)
		say("%s is a directory with no snapshot (" SNAPSHOT_PATTERN
		    ") that can be read; name a trace file",
		    given);
	return path;
}

int load_trace(const struct options *options, const char *given, struct model *model,
	       struct sink *next)
{
	struct tee tee = { { put_both }, &model->sink, next };
	autofree char *path = trace_path(given);

	return path ? read_selection(options, path, next ? &tee.sink : &model->sink) : -1;
}

/* One that is removed meanwhile, or is from an earlier recording, is passed over. */
static void add_snapshots(const char *directory, struct history *history)
{
	const struct recording *newest = &history->model->recording;
	path_list paths = list_snapshots(directory);
	size_t i, used = 0;

	for (i = 0; i < paths.count; i++) {
		struct model *snapshot = model_create();

		if (!read_file(&(struct options){}, paths.at[i], &snapshot->sink) &&
		    snapshot->recording.wall_time == newest->wall_time &&
		    snapshot->recording.ended <= newest->ended) {
			history_add(history, snapshot);
			used++;
		}
		model_free(snapshot);
	}
	if (used < paths.count)
		say("note: %zu of %zu snapshots are of the newest recording; only those were compared",
		    used, paths.count);
	if (used < ENOUGH_SNAPSHOTS)
		say("note: finding what keeps growing takes %d snapshots or more",
		    ENOUGH_SNAPSHOTS);
	free_paths(&paths);
}

int load_history(const struct options *options, const char *given, struct model *model,
		 struct history *history)
{
	history_init(history, model);
	if (load_trace(options, given, model, &history->sink))
		return -1;
	if (is_directory(given))
		add_snapshots(given, history);
	else
		history_add(history, model);
	return 0;
}

int load_suppressions(const struct options *options, struct suppressions *suppressions)
{
	struct input input;
	int result = 0;

	*suppressions = (struct suppressions){ .no_built_in = options->no_default_suppressions };
	vec_for_each(path, &options->suppressions) {
		if (result || input_open(&input, *path))
			return -1;
		result = suppressions_read(suppressions, &input);
		input_close(&input);
	}
	return result;
}

int check_not_input(const struct options *options, const char *output)
{
	struct stat from, to;

	vec_for_each(input, &options->operands)
		if (output && !stat(*input, &from) && !stat(output, &to) && S_ISREG(from.st_mode) &&
		    from.st_dev == to.st_dev && from.st_ino == to.st_ino)
			return fail("%s is the trace itself; give the output another name", output);
	return 0;
}
