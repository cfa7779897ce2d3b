// SPDX-License-Identifier: GPL-2.0-or-later
/* convert and dump: from a file to a file. */
#include "cli/export.h"
#include "cli/load.h"
#include "model/measures.h"
#include "views/dump.h"

#include <sys/stat.h>

static int check_not_input(const struct options *options)
{
	struct stat input, output;

	if (options->output && !stat(options->operands.at[0], &input) &&
	    !stat(options->output, &output) && S_ISREG(input.st_mode) &&
	    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
		return fail("%s is the trace itself; give -o another name", options->output);
	return 0;
}

int run_convert(struct options *options)
{
	static struct export export;
	bool loaded;

	if (!options->format)
		say("convert needs a format: add --to pprof, or see \"fxtread convert --help\"");
	export.format = options->format ? find_format(options->format) : NULL;
	if (!export.format || export_check(&export, options->output) || check_not_input(options))
		return EXIT_USAGE;
	export.model = model_create();
	if (export_open(&export, options->output, false))
		return EXIT_FAILED;
	loaded = !load_trace(options, options->operands.at[0], export.model, export.sink);
	if (export_close(&export, loaded))
		return EXIT_FAILED;
	say_caveats(export.model);
	return EXIT_DONE;
}

int run_dump(struct options *options)
{
	struct output output;
	struct input input;
	int result = -1;

	if (check_not_input(options))
		return EXIT_USAGE;
	if (input_open(&input, options->operands.at[0]))
		return EXIT_FAILED;
	input.follow = options->follow;
	if (!output_open(&output, options->output,
			 options->follow && options->output ? OUTPUT_LIVE : 0)) {
		result = dump_fxt(&input, output_stream(&output), options->json);
		result = output_close(&output, !result);
	}
	input_close(&input);
	return result ? EXIT_FAILED : EXIT_DONE;
}
