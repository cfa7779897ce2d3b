// SPDX-License-Identifier: GPL-2.0-or-later
#include "analysis/findings/live.h"
#include "cli/export_options.h"
#include "cli/live.h"
#include "cli/output_name.h"
#include "export/caveats.h"
#include "export/metrics.h"
#include "export/snapshots.h"
#include "formats/claim.h"
#include "report/finding_text.h"
#include "report/stack_text.h"

#include <unistd.h>

#define FLUSH_INTERVAL (900 * MILLISECOND)
/* Between snapshots. */
#define LEAST_DOZING_INTERVAL (20 * SECOND)
#define CLOSING_FINDINGS 3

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

	return format("%s events in %s, %s %s, %s written",
		      count_text(recorder->dispatcher.nr_events).text,
		      duration_text(recorder->capture.now - model->recording.started).text,
		      count_text(lost_events(model)).text,
		      recording_finds_lost(&model->recording) ? "of them dropped" : "lost",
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
			const char *path, struct live_findings *live)
{
	autofree char *text = progress(recorder, export), *name = shell_word(path, "TRACE");

	say("%s", text);
	say_caveats(recorder->model);
	if (live) {
		live_findings_update(live, CLOSING_FINDINGS);
		print_findings(stderr, recorder->model, &live->findings, "  ");
	}
	if (export->format->is_trace)
		say("next: fxtread report %s, or fxtread convert %s --to pprof -o out.pb.gz", name,
		    name);
}

static void record(struct recorder *recorder, struct export *export, struct metrics *metrics)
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
		if (export->scan_wanted_at) {
			recorder_find_lost(recorder);
			snapshots_go_on(export);
		}
		if (metrics)
			metrics_tick(metrics);
		if (monotonic_time() < flush_due)
			continue;
		if (export_flush(export))
			break;
		if (flush_due)
			show_status(recorder, export);
		flush_due = monotonic_time() + FLUSH_INTERVAL;
	}
}

/* The pid is the target's, if there is one. A command has none until the recorder is prepared. */
static char *output_name(const char *pattern, const struct options *options, u32 command_pid)
{
	u32 pid = options->pids.count ? options->pids.at[0] : (u32)getpid();

	return expand_output_name(pattern, command_pid ?: pid);
}

/* A second recording is refused before it starts an engine. */
static int check_name(const struct options *options)
{
	autofree char *name = output_name(options->output, options, 0);

	return name ? check_unclaimed(name) : -1;
}

/* After the command is forked, or it would hold the claim for a while after a reader that failed. */
static int claim_name(struct export *export, const struct options *options, u32 command_pid)
{
	char *name = output_name(options->output, options, command_pid);

	export->settings.path = name;
	return name ? claim_output(name) : -1;
}

/* This claims a name too. */
static struct metrics *open_metrics(const struct options *options, struct recorder *recorder)
{
	autofree char *name = output_name(options->metrics, options, recorder->launch.pid);
	struct metrics_settings settings = {
		.model = recorder->model,
		.nr_events = &recorder->dispatcher.nr_events,
		.frame_name = frame_name,
		.frame_place = frame_place,
	};

	return name ? metrics_open(name, &settings) : NULL;
}

static int run_recorder(struct recorder *recorder, struct export *export, struct metrics *metrics,
			bool has_file)
{
	static struct live_findings findings;
	struct live_findings *live = isatty(STDERR_FILENO) ? &findings : NULL;
	struct tee tee;
	int status;

	if (live)
		live_findings_init(live, recorder->model);
	recorder_start(recorder, join_sinks(&tee, export->sink, live ? &live->history.sink : NULL));
	record(recorder, export, metrics);
	status = recorder_stop(recorder);
	status = export_close(export, !status);
	if (metrics)
		metrics_close(metrics);
	if (!status)
		say_summary(recorder, export, has_file ? export->settings.path : NULL,
			    recorder->is_cut_short ? NULL : live);
	if (live)
		live_findings_free(live);
	return recorder_status(recorder, status);
}

static bool may_doze(const struct options *options, const struct engine_settings *engine)
{
	return traces_machine(engine) && !engine->heap && !engine->kernel &&
	       options->every != UNSET && options->every >= LEAST_DOZING_INTERVAL;
}

int run_record(struct options *options)
{
	static struct recorder_settings settings;
	static struct recorder recorder;
	static struct export export;
	static struct metrics *metrics;
	bool has_file = options->output && strcmp(options->output, "-") != 0;
	int status = settings_from_options(&settings, options);

	if (status)
		return status;
	if (export_from_options(&export, options, options->format ?: "fxt"))
		return EXIT_USAGE;
	export.live = true;
	/* The command's output must not get into the trace. */
	if (!has_file)
		settings.redirection.streams[STDOUT_FILENO] = STDERR_FILENO;
	else if (check_name(options))
		return EXIT_FAILED;
	settings.may_doze = may_doze(options, &settings.engine);
	settings.keeps_every_process = export.format->needs_every_process;
	if (prepare_or_advise(&recorder, &settings, options, export.model))
		return EXIT_FAILED;
	if (has_file && claim_name(&export, options, recorder.launch.pid))
		return EXIT_FAILED;
	metrics = options->metrics ? open_metrics(options, &recorder) : NULL;
	if ((options->metrics && !metrics) || export_open(&export))
		return EXIT_FAILED;
	return run_recorder(&recorder, &export, metrics, has_file);
}
