// SPDX-License-Identifier: GPL-2.0-or-later
#include "cli/live.h"
#include "export/export.h"
#include "model/measures.h"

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

static char *progress(const struct capture *capture, const struct export *export)
{
	const struct model *model = capture->model;

	return format("%s events in %s, %s lost, %s written", count_text(capture->events).text,
		      duration_text(capture->now - model->recording.started).text,
		      count_text(lost_events(model)).text,
		      size_text(export->output.bytes + export->bytes).text);
}

/* The cursor is left at its start, so that the command's own output replaces it. */
static void show_status(const struct capture *capture, const struct export *export)
{
	autofree char *text = progress(capture, export);
	bool heap = capture->options->heap;

	if (!is_styled_terminal(STDERR_FILENO))
		return;
	fprintf(stderr, "\033[K%s, %s %s", text, heap ? "heap" : "mapped",
		size_text((s64)(heap ? capture->model->heap : capture->model->mapped)).text);
	if (capture->overhead.slowdown > 0)
		fprintf(stderr, ", ~%.0f%% slower", 100 * capture->overhead.slowdown);
	fputc('\r', stderr);
}

/* As a shell would need it. */
static char *quoted(const char *path)
{
	if (!path || strchr(path, '\''))
		return format("TRACE");
	return format(strpbrk(path, " \t\"\\$&;|<>()*?[#`!") ? "'%s'" : "%s", path);
}

static void say_summary(const struct capture *capture, const struct export *export,
			const char *path)
{
	autofree char *text = progress(capture, export), *name = quoted(path);

	say("%s", text);
	say_caveats(capture->model);
	if (export->format->is_trace)
		say("next: fxtread report %s, or fxtread convert %s --to pprof -o out.pb.gz", name,
		    name);
}

static void record(struct capture *capture, struct export *export)
{
	bool announced = capture->options->command;
	u64 flush_due = 0;

	while (capture_step(capture)) {
		if (capture->is_recording && !announced) {
			say("recording; Ctrl-C stops");
			announced = true;
		}
		if (monotonic_time() < flush_due)
			continue;
		if (export_flush(export))
			break;
		if (flush_due)
			show_status(capture, export);
		flush_due = monotonic_time() + FLUSH_INTERVAL;
	}
}

int run_record(struct options *options)
{
	static struct capture_options wanted;
	static struct capture capture;
	static struct export export;
	bool to_stdout = !options->output || !strcmp(options->output, "-");
	int status = capture_from_options(&wanted, options);

	if (status)
		return status;
	if (export_prepare(&export, options, options->format ?: "fxt"))
		return EXIT_USAGE;
	export.live = true;
	wanted.redirection.streams[STDOUT_FILENO] = to_stdout ? STDERR_FILENO : 0;
	wanted.runs_long = options->max_size != UNSET || options->every != UNSET;
	if (capture_prepare(&capture, &wanted, export.model) || export_open(&export))
		return EXIT_FAILED;

	capture_start(&capture, export.sink);
	record(&capture, &export);
	status = export_close(&export, !capture_stop(&capture));
	if (!status)
		say_summary(&capture, &export, to_stdout ? NULL : options->output);
	return capture_status(&capture, status);
}
