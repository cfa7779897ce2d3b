// SPDX-License-Identifier: GPL-2.0-or-later
#include "export/export.h"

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

int export_close(struct export *export, bool keep)
{
	if (export->format->close)
		return export->format->close(export, keep);
	if (!keep || export->output.failed || export->format->end(export))
		return output_close(&export->output, false);
	return output_close(&export->output, true);
}
