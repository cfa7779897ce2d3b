// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/source.h"
#include "cli/members/filter.h"
#include "cli/selection.h"
#include "formats/claim.h"
#include "formats/job.h"
#include "formats/memtrack.h"
#include "formats/trace.h"
#include "symbols/resymbolize.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* The claim is asked for first: a recording that ends meanwhile has written its end. */
static int open_trace(struct input *input, const char *path)
{
	bool is_being_recorded = output_is_claimed(path);

	if (input_open(input, path))
		return -1;
	input->is_being_recorded = is_being_recorded;
	return 0;
}

int read_as_it_is(struct source *source, struct sink *sink)
{
	size_t opened, count = source->paths.count;
	autofree struct input *inputs = zalloc(count * sizeof(*inputs));
	int result = -1;

	raise_file_limit();
	for (opened = 0; opened < count; opened++)
		if (open_trace(&inputs[opened], source->paths.at[opened]))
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

/* @reason is for the message. */
static int read_ahead(struct source *source, struct sink *sink, const char *reason)
{
	vec_for_each(path, &source->paths)
		if (!can_be_read_twice(*path))
			return fail(
				"%s needs the trace read twice, which a pipe cannot be; save it to a file first",
				reason);
	return read_as_it_is(source, sink);
}

static int find_end(struct source *source, u64 *end)
{
	struct end_finder finder = { .sink.put = note_time };

	if (read_ahead(source, &finder.sink, "that time"))
		return -1;
	*end = finder.time;
	return 0;
}

int read_roster(struct source *source, struct roster *roster)
{
	if (read_ahead(source, &roster->sink, roster->wanted.job ? "--job" : "--user"))
		return -1;
	roster_finish(roster);
	return 0;
}

static const char *name_of_source(const struct source *source)
{
	return source->paths.count > 1 ? "the set of traces" : source->paths.at[0];
}

/* @roster is NULL if only pids are given. */
static int read_filtered(const struct options *options, struct source *source,
			 const struct roster *roster, struct sink *sink)
{
	struct process_filter filter = { .pids = options->pids,
					 .own_pids = &source->own_pids,
					 .roster = roster };
	int result;

	filter_init(&filter, sink);
	result = read_source(options, source, &filter.sink);
	filter_free(&filter);
	return result;
}

static int read_members(const struct options *options, struct source *source, struct sink *sink)
{
	struct roster roster;
	int result;

	roster_init(&roster, wanted_by(options));
	result = read_roster(source, &roster);
	if (!result && !roster.nr_wanted)
		result = roster_refuse(&roster, name_of_source(source));
	if (!result)
		result = read_filtered(options, source, &roster, sink);
	roster_free(&roster);
	return result;
}

static int read_processes(const struct options *options, struct source *source, struct sink *sink)
{
	if (selects_members(options))
		return read_members(options, source, sink);
	if (options->pids.count)
		return read_filtered(options, source, NULL, sink);
	return read_source(options, source, sink);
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
	result = read_processes(options, source, &selection.sink);
	if (!result)
		result = selection_check(&selection, name_of_source(source));
	selection_free(&selection);
	return result;
}

static bool selects_part(const struct options *options)
{
	return options->pids.count || options->from.kind != MOMENT_NONE ||
	       options->until.kind != MOMENT_NONE;
}

int read_as_asked(const struct options *options, struct source *source, struct sink *sink)
{
	if (selects_part(options))
		return read_selection(options, source, sink);
	return read_processes(options, source, sink);
}
