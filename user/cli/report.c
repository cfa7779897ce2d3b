// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/report.h"
#include "cli/load.h"
#include "export/caveats.h"
#include "formats/output.h"

#include <unistd.h>

#define TEXT_TOP 5
#define JSON_TOP 100

static bool is_by(const struct options *options, const char *view)
{
	return options->by && !strcmp(options->by, view);
}

/* NULL for standard output. */
static const char *output_path(const struct options *options)
{
	return options->html ?: options->output;
}

static int check_usage(const struct options *options)
{
	if (options->by && !is_by(options, "type") && !is_by(options, "site") &&
	    !is_by(options, "function"))
		return fail("--by takes site, function or type, not '%s'", options->by);
	if (options->html && (options->json || options->output || options->by))
		return fail(
			"--html names its own file and holds every view; give no --json, -o or --by with it");
	return check_not_input(options, output_path(options));
}

static void print_report(const struct options *options, const struct report *report)
{
	if (options->html)
		report_page(report);
	else if (options->json)
		report_print_json(report);
	else if (is_by(options, "function"))
		report_by_function(report);
	else if (is_by(options, "type"))
		report_by_type(report);
	else
		report_text(report);
}

static int write_report(const struct options *options, const struct history *history,
			const struct suppressions *suppressions)
{
	const char *path = output_path(options);
	struct output output;
	struct report report;

	if (output_open(&output, path, 0))
		return -1;
	report_init(&report, history, suppressions,
		    given_or(options->top, options->json ? JSON_TOP : LEADING_FINDINGS));
	report.top = given_or(options->top, options->json ? JSON_TOP : TEXT_TOP);
	report.depth = given_or(options->depth, report.depth);
	report.shows_all = options->all || is_by(options, "site");
	report.is_length_chosen = options->top != UNSET || options->depth != UNSET;
	report.out = output_stream(&output);
	report.colour = !path && wants_colour(STDOUT_FILENO);
	print_report(options, &report);
	/* The report says so too, but one that goes to a file may not be read for a while. */
	if (path && !is_complete(report.model))
		say_caveats(report.model);
	report_free(&report);
	return output_close(&output, true);
}

int run_report(struct options *options)
{
	static struct suppressions suppressions;
	static struct history history;

	if (check_usage(options))
		return EXIT_USAGE;
	if (load_suppressions(options, &suppressions) ||
	    load_history(options, &options->operands, model_create(), &history) ||
	    write_report(options, &history, &suppressions))
		return EXIT_FAILED;
	return EXIT_DONE;
}
