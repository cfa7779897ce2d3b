// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/export.h"
#include "export/snapshots.h"

#include <libgen.h>

/* clang-format off */
const struct export_format *const export_formats[] = {
	&pprof_format,
	&perfetto_format,
	&memtrack_format,
	&folded_format,
	&fxt_format,
	NULL,
};
/* clang-format on */

int export_prepare(struct export *export, const struct export_settings *settings)
{
	export->format = settings->format;
	export->settings = *settings;
	export->model = model_create();
	return output_check(settings->path, settings->format->output_flags);
}

int export_open(struct export *export)
{
	const struct export_format *format = export->format;
	unsigned int flags = format->output_flags;

	if (format->open)
		return format->open(export);
	if (export->live && format->begin)
		flags |= OUTPUT_LIVE;
	if (output_open(&export->output, export->settings.path, flags))
		return -1;
	if (format->begin)
		export->sink = format->begin(export);
	return 0;
}

int export_flush(struct export *export)
{
	return export->format->flush ? export->format->flush(export) : 0;
}

bool export_checkpoint(struct export *export, bool is_last_try)
{
	return !export->format->checkpoint || export->format->checkpoint(export, is_last_try);
}

/* A format that is written at the end can be written now as well. */
static char *write_early(const struct export *export)
{
	struct export early = { .format = export->format,
				.settings = export->settings,
				.model = export->model };

	if (export_open(&early) || export_close(&early, true))
		return NULL;
	return format("%s", export->settings.path);
}

static char *write_beside(const struct export *export, bool has_file)
{
	autofree char *path = must(strdup(has_file ? export->settings.path : "."));
	const char *directory = export->format == &snapshot_format ? path : dirname(path);
	struct output output;

	return snapshot_write(export->model, directory, INTERIM_SNAPSHOT, &output, 0);
}

void export_snapshot(struct export *export)
{
	const char *path = export->settings.path;
	bool has_file = !output_is_stream(path);
	autofree char *written = !export->sink && has_file ? write_early(export) :
							     write_beside(export, has_file);

	if (written)
		say("the totals so far are in %s", written);
}

int export_close(struct export *export, bool keep)
{
	if (export->format->close)
		return export->format->close(export, keep);
	if (!keep || export->output.failed || export->format->end(export))
		return output_close(&export->output, false);
	return output_close(&export->output, true);
}
