// SPDX-License-Identifier: GPL-2.0-or-later
/* convert and dump: from a file to a file. */
#include "cli/export_options.h"
#include "cli/load.h"
#include "export/caveats.h"
#include "formats/dump.h"
#include "formats/memtrack.h"

int run_convert(struct options *options)
{
	static struct export export;
	bool loaded;

	if (!options->format && !options->no_events) {
		say("convert needs a format: add --to pprof, or see \"fxtread convert --help\"");
		return EXIT_USAGE;
	}
	if (export_from_options(&export, options, options->format ?: "fxt") ||
	    check_not_input(options, options->output))
		return EXIT_USAGE;
	if (export_open(&export))
		return EXIT_FAILED;
	loaded = !load_traces(options, &options->operands, export.model, export.sink);
	if (export_close(&export, loaded))
		return EXIT_FAILED;
	say_caveats(export.model);
	return EXIT_DONE;
}

static int dump_input(const struct options *options, struct input *input)
{
	/* A dump that follows its input never ends, so its file must grow in place. */
	unsigned int flags = options->follow && options->output ? OUTPUT_LIVE : 0;
	struct output output;
	int result;

	input->follow = options->follow;
	if (input_fill(input, 1) || output_open(&output, options->output, flags))
		return -1;
	if (is_artifact(input))
		result = dump_artifact(input, output_stream(&output), options->json);
	else
		result = dump_fxt(input, output_stream(&output), options->json);
	return output_close(&output, result == 0);
}

int run_dump(struct options *options)
{
	autofree char *path = NULL;
	struct input input;
	int result;

	if (check_not_input(options, options->output))
		return EXIT_USAGE;
	path = trace_path(options->operands.at[0]);
	if (!path || input_open(&input, path))
		return EXIT_FAILED;
	result = dump_input(options, &input);
	input_close(&input);
	return result ? EXIT_FAILED : EXIT_DONE;
}
