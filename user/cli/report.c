// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/report.h"
#include "cli/load.h"
#include "export/caveats.h"
#include "formats/output.h"

#include <unistd.h>

#define TEXT_TOP 5
#define JSON_TOP 100

static int check_usage(const struct options *options)
{
	if (options->by && strcmp(options->by, "type") != 0 && strcmp(options->by, "site") != 0)
		return fail("--by takes site or type, not '%s'", options->by);
	if (options->html && (options->json || options->output || options->by))
		return fail(
			"--html names its own file and holds every view; give no --json, -o or --by with it");
	return check_not_input(options, options->html ?: options->output);
}

static void write_report(const struct options *options, const struct report *report)
{
	if (options->html)
		report_page(report);
	else if (options->json)
		report_print_json(report);
	else if (options->by && !strcmp(options->by, "type"))
		report_by_type(report);
	else
		report_text(report);
}

int run_report(struct options *options)
{
	const char *path = options->html ?: options->output;
	static struct suppressions suppressions;
	static struct history history;
	struct output output;
	struct report report;

	if (check_usage(options))
		return EXIT_USAGE;
	if (load_suppressions(options, &suppressions) ||
	    load_history(options, options->operands.at[0], model_create(), &history) ||
	    output_open(&output, path, 0))
		return EXIT_FAILED;
	report_init(&report, &history, &suppressions);
	report.top = given_or(options->top, options->json ? JSON_TOP : TEXT_TOP);
	report.out = output_stream(&output);
	report.colour = !path && wants_colour(STDOUT_FILENO);
	write_report(options, &report);
	if (path && !is_complete(report.model))
		say_caveats(report.model);
	report_free(&report);
	return output_close(&output, true) ? EXIT_FAILED : EXIT_DONE;
}
