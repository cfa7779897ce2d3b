// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/export_options.h"
#include "cli/live.h"
#include "export/caveats.h"
#include "formats/claim.h"

#include <unistd.h>

#define FLUSH_INTERVAL (900 * MILLISECOND)

static u64 lost_events(const struct model *model)
{
	u64 lost = 0;
	int i;

	for (i = 0; i < MT_NR_LOSSES; i++)
		lost += model->recording.lost[i];
	return lost;
}

static char *progress(const struct recorder *recorder, const struct export *export)
{
	const struct model *model = recorder->model;

	return format("%s events in %s, %s lost, %s written",
		      count_text(recorder->dispatcher.nr_events).text,
		      duration_text(recorder->capture.now - model->recording.started).text,
		      count_text(lost_events(model)).text,
		      size_text(export->output.bytes + export->bytes).text);
}

/* The cursor is left at its start, so that the command's own output replaces it. */
static void show_status(const struct recorder *recorder, const struct export *export)
{
	autofree char *text = progress(recorder, export);
	bool heap = recorder->settings->engine.heap;

	if (!is_styled_terminal(STDERR_FILENO))
		return;
	fprintf(stderr, "\033[K%s, %s %s", text, heap ? "heap" : "mapped",
		size_text((s64)(heap ? recorder->model->heap : recorder->model->mapped)).text);
	if (recorder->engine->slowdown > 0)
		fprintf(stderr, ", ~%.0f%% slower", 100 * recorder->engine->slowdown);
	fputc('\r', stderr);
}

static void say_summary(const struct recorder *recorder, const struct export *export,
			const char *path)
{
	autofree char *text = progress(recorder, export), *name = shell_word(path, "TRACE");

	say("%s", text);
	say_caveats(recorder->model);
	if (export->format->is_trace)
		say("next: fxtread report %s, or fxtread convert %s --to pprof -o out.pb.gz", name,
		    name);
}

static void record(struct recorder *recorder, struct export *export)
{
	/* A command shows by itself that it has started. */
	bool announced = recorder->settings->engine.command;
	u64 flush_due = 0;

	while (recorder_step(recorder)) {
		if (recorder->is_recording && !announced) {
			say("recording; Ctrl-C stops");
			announced = true;
		}
		if (!export_checkpoint(export, false)) {
			recorder_fold_all(recorder);
			export_checkpoint(export, true);
		}
		if (recorder->is_snapshot_due)
			export_snapshot(export);
		if (monotonic_time() < flush_due)
			continue;
		if (export_flush(export))
			break;
		if (flush_due)
			show_status(recorder, export);
		flush_due = monotonic_time() + FLUSH_INTERVAL;
	}
}

int run_record(struct options *options)
{
	static struct recorder_settings settings;
	static struct recorder recorder;
	static struct export export;
	bool to_stdout = !options->output || !strcmp(options->output, "-");
	int status = settings_from_options(&settings, options);

	if (status)
		return status;
	if (export_from_options(&export, options, options->format ?: "fxt"))
		return EXIT_USAGE;
	export.live = true;
	/* The command's output must not get into the trace. */
	if (to_stdout)
		settings.redirection.streams[STDOUT_FILENO] = STDERR_FILENO;
	else if (claim_output(options->output))
		return EXIT_FAILED;
	settings.keeps_every_process = export.format->needs_every_process;
	if (recorder_prepare(&recorder, &settings, export.model) || export_open(&export))
		return EXIT_FAILED;

	recorder_start(&recorder, export.sink);
	record(&recorder, &export);
	status = recorder_stop(&recorder);
	status = export_close(&export, !status);
	if (!status)
		say_summary(&recorder, &export, to_stdout ? NULL : options->output);
	return recorder_status(&recorder, status);
}
