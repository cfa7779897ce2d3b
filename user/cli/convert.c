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

	if (!options->format)
		say("convert needs a format: add --to pprof, or see \"fxtread convert --help\"");
	if (!options->format || export_from_options(&export, options, options->format) ||
	    check_not_input(options, options->output))
		return EXIT_USAGE;
	if (export_open(&export))
		return EXIT_FAILED;
	loaded = !load_trace(options, options->operands.at[0], export.model, export.sink);
	if (export_close(&export, loaded))
		return EXIT_FAILED;
	say_caveats(export.model);
	return EXIT_DONE;
}

int run_dump(struct options *options)
{
	autofree char *path = NULL;
	struct output output;
	struct input input;
	int result = -1;

	if (check_not_input(options, options->output))
		return EXIT_USAGE;
	path = trace_path(options->operands.at[0]);
	if (!path || input_open(&input, path))
		return EXIT_FAILED;
	input.follow = options->follow;
	if (!input_fill(&input, 1) &&
	    !output_open(&output, options->output,
			 options->follow && options->output ? OUTPUT_LIVE : 0)) {
		result = (is_artifact(&input) ? dump_artifact : dump_fxt)(
			&input, output_stream(&output), options->json);
		result = output_close(&output, !result);
	}
	input_close(&input);
	return result ? EXIT_FAILED : EXIT_DONE;
}
