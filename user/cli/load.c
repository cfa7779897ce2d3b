// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/load.h"
#include "analysis/wrappers.h"
#include "cli/selection.h"
#include "export/snapshots.h"
#include "formats/claim.h"
#include "formats/job.h"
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

/* The files that are to be read as one. */
struct source {
	path_list paths;
	struct map own_pids; /* as from job_read() */
};

static int read_inputs(struct source *source, struct input *inputs, struct sink *sink)
{
	size_t i, count = source->paths.count;

	for (i = 0; i < count; i++) {
		if (input_fill(&inputs[i], 1))
			return -1;
		if (is_artifact(&inputs[i]) && count > 1)
			return refuse_artifact(&inputs[i]);
	}
	map_free(&source->own_pids);
	if (count > 1)
		return job_read(inputs, count, sink, &source->own_pids);
	return is_artifact(inputs) ? memtrack_read(inputs, sink) : trace_read(inputs, sink);
}

static int read_as_it_is(struct source *source, struct sink *sink)
{
	size_t opened, count = source->paths.count;
	autofree struct input *inputs = zalloc(count * sizeof(*inputs));
	int result = -1;

	raise_file_limit();
	for (opened = 0; opened < count; opened++)
		if (input_open(&inputs[opened], source->paths.at[opened]))
			break;
	if (opened == count)
		result = read_inputs(source, inputs, sink);
	for (; opened > 0; opened--)
		input_close(&inputs[opened - 1]);
	return result;
}

static int read_with_new_symbols(struct debug_search *search, struct source *source,
				 struct sink *sink)
{
	struct resymbolizer resymbolizer;
	int result;

	resymbolizer_init(&resymbolizer, search, sink);
	result = read_as_it_is(source, &resymbolizer.sink);
	if (!result && !resymbolizer.renamed)
		say("note: no debug file both matches a build id in the trace and adds names to it");
	resymbolizer_free(&resymbolizer);
	return result;
}

/* All its events, with the symbols that @options ask for. */
static int read_source(const struct options *options, struct source *source, struct sink *sink)
{
	struct debug_search search;
	int result;

	if (!options->symbols.count && !options->debuginfod)
		return read_as_it_is(source, sink);
	result = search_from_options(&search, options);
	if (!result)
		result = read_with_new_symbols(&search, source, sink);
	debug_search_free(&search);
	return result;
}

struct end_finder {
	struct sink sink;
	u64 time; /* of the last event */
};

static int note_time(struct sink *sink, const struct mt_event *event)
{
	struct end_finder *finder = container_of(sink, struct end_finder, sink);

	finder->time = event->time;
	return 0;
}

/* A path that does not exist passes, so that opening it reports that. */
static bool can_be_read_twice(const char *path)
{
	struct stat status;

	if (!strcmp(path, "-"))
		return false;
	return stat(path, &status) != 0 || S_ISREG(status.st_mode);
}

static int find_end(struct source *source, u64 *end)
{
	struct end_finder finder = { .sink.put = note_time };

	vec_for_each(path, &source->paths)
		if (!can_be_read_twice(*path))
			return fail(
				"that time needs the trace read twice, which a pipe cannot be; save it to a file first");
	if (read_as_it_is(source, &finder.sink))
		return -1;
	*end = finder.time;
	return 0;
}

static bool needs_end(struct moment moment)
{
	return moment.kind == BEFORE_END || moment.kind == TIME_OF_DAY;
}

static int read_selection(const struct options *options, struct source *source, struct sink *sink)
{
	struct selection selection = { .pids = options->pids,
				       .from = options->from,
				       .until = options->until,
				       .own_pids = &source->own_pids };
	bool wants_end = needs_end(options->from) || needs_end(options->until);
	int result;

	if (wants_end && find_end(source, &selection.trace_end))
		return -1;
	selection_init(&selection, sink);
	result = read_source(options, source, &selection.sink);
	if (!result)
		result = selection_check(&selection,
					 source->paths.count > 1 ? "the job" : source->paths.at[0]);
	selection_free(&selection);
	return result;
}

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

static bool selects_part(const struct options *options)
{
	return options->pids.count || options->from.kind != MOMENT_NONE ||
	       options->until.kind != MOMENT_NONE;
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
		result = selects_part(options) ? read_selection(options, &source, sink) :
						 read_source(options, &source, sink);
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
