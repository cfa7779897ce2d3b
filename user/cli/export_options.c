// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/export_options.h"

#define SMALLEST_MAX_SIZE (1 << 20)

/* "a, b or c", to free. */
static char *list_format_names(void)
{
	char *list = NULL;
	size_t i;

	for (i = 0; export_formats[i]; i++) {
		autofree char *earlier = list;
		const char *name = export_formats[i]->name;
		const char *separator = export_formats[i + 1] ? ", " : " or ";

		list = earlier ? format("%s%s%s", earlier, separator, name) : format("%s", name);
	}
	return list;
}

static int choose_format(struct export_settings *settings, const char *name)
{
	struct suggestion suggestion = { .word = name };
	autofree char *names = NULL;
	size_t i;

	for (i = 0; export_formats[i]; i++) {
		if (!strcmp(name, export_formats[i]->name)) {
			settings->format = export_formats[i];
			return 0;
		}
		suggest(&suggestion, export_formats[i]->name);
	}
	if (suggestion.best)
		return fail("there is no format '%s'; did you mean %s?", name, suggestion.best);
	names = list_format_names();
	return fail("there is no format '%s'; --to takes %s", name, names);
}

static bool names_a_file(const char *path)
{
	return path && strcmp(path, "-") != 0;
}

static int choose_rolling(struct export_settings *settings, const struct options *options)
{
	if (!names_a_file(options->output))
		return fail("--max-size replaces its file as it goes; name one with -o");
	if (options->max_size < SMALLEST_MAX_SIZE)
		return fail("--max-size must be 1M at least");
	settings->format = &rolling_format;
	settings->max_size = options->max_size;
	return 0;
}

static int choose_snapshots(struct export_settings *settings, const struct options *options)
{
	if (!names_a_file(options->output))
		return fail("--every writes into a directory; name one with -o");
	settings->format = &snapshot_format;
	settings->snapshot_interval = options->every;
	settings->kept_snapshots = given_or(options->keep, UINT64_MAX);
	return 0;
}

static int choose_totals(struct export_settings *settings, const struct options *options)
{
	if (options->max_size != UNSET)
		return fail(
			"--max-size keeps the newest events, and --no-events none; give only one");
	if (options->every != UNSET)
		return fail(
			"--every writes many snapshots, and --no-events one trace; give only one");
	if (settings->format != &fxt_format)
		return fail(
			"--no-events writes a trace, and --to %s does not; give only one, or convert the trace afterwards",
			settings->format->name);
	settings->format = &totals_format;
	return 0;
}

/* --no-events, --max-size and --every each replace the plain FXT format. */
static int choose_bounds(struct export_settings *settings, const struct options *options)
{
	bool wants_rolling = options->max_size != UNSET;
	bool wants_snapshots = options->every != UNSET;

	if (options->keep != UNSET && (!wants_snapshots || !options->keep))
		return fail("--keep counts snapshots, from 1; give --every SECONDS too");
	if (options->no_events)
		return choose_totals(settings, options);
	if (!wants_rolling && !wants_snapshots)
		return 0;
	if ((wants_rolling && wants_snapshots) || settings->format != &fxt_format)
		return fail("give only one of --max-size, --every and --to");
	if (wants_rolling)
		return choose_rolling(settings, options);
	return choose_snapshots(settings, options);
}

static int choose_measure(struct export_settings *settings, const struct options *options)
{
	if (!options->sample_type)
		return 0;
	if (check_sample_type(options))
		return -1;
	if (!settings->format->takes_measure)
		return fail("--sample-type is for --to folded; the other formats hold every type");
	settings->has_measure = true;
	settings->measure = find_measure(options->sample_type);
	return 0;
}

static int choose_interval(struct export_settings *settings, const struct options *options)
{
	if (options->interval == UNSET)
		return 0;
	if (!settings->format->takes_interval)
		return fail("--interval is for --to perfetto");
	settings->has_interval = true;
	settings->interval = options->interval;
	return 0;
}

int export_from_options(struct export *export, const struct options *options, const char *format)
{
	struct export_settings settings = { .path = options->output };

	if (choose_format(&settings, format) || choose_bounds(&settings, options) ||
	    choose_measure(&settings, options) || choose_interval(&settings, options))
		return -1;
	return export_prepare(export, &settings);
}
