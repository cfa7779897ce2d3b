// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/load.h"
#include "formats/trace.h"
#include "symbols/resymbolize.h"

#include <errno.h>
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

struct tee {
	struct sink sink;
	struct sink *first, *second;
};

static int put_both(struct sink *sink, const struct mt_event *event)
{
	struct tee *tee = container_of(sink, struct tee, sink);

	return sink_put(tee->first, event) ?: sink_put(tee->second, event);
}

static int read_with_symbols(const struct options *options, struct input *input, struct sink *sink)
{
	struct resymbolizer resymbolizer;
	struct debug_search search;
	int result = search_from_options(&search, options);

	resymbolizer_init(&resymbolizer, &search, sink);
	result = result ?: trace_read(input, &resymbolizer.sink);
	if (!result && !resymbolizer.renamed)
		say("note: no debug file both matches a build id in the trace and adds names to it");
	resymbolizer_free(&resymbolizer);
	debug_search_free(&search);
	return result;
}

int load_trace(const struct options *options, const char *path, struct model *model,
	       struct sink *next)
{
	struct tee tee = { { put_both }, &model->sink, next };
	struct sink *sink = next ? &tee.sink : &model->sink;
	struct input input;
	int result;

	if (input_open(&input, path))
		return -1;
	if (options->symbols.count || options->debuginfod)
		result = read_with_symbols(options, &input, sink);
	else
		result = trace_read(&input, sink);
	input_close(&input);
	return result;
}
