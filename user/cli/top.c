// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top.h"
#include "base/optional.h"
#include "cli/live.h"
#include "export/caveats.h"
#include "recorder/signals.h"

#include <fcntl.h>
#include <unistd.h>

#define TEXT_TOP 10

/* The screen is ours, so what the command would show there is kept until the end. */
static FILE *set_output_aside(struct redirection *redirection)
{
	FILE *aside = tmpfile();

	if (!aside)
		return NULL;
	fcntl(fileno(aside), F_SETFD, FD_CLOEXEC);
	redirection->streams[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
	redirection->streams[STDOUT_FILENO] = fileno(aside);
	if (isatty(STDERR_FILENO))
		redirection->streams[STDERR_FILENO] = fileno(aside);
	return aside;
}

static void replay(FILE *aside)
{
	char bytes[BUFSIZ];
	off_t offset = 0;

	/* A command that is still running shares the file's own offset. */
	for (;;) {
		ssize_t got = pread(fileno(aside), bytes, sizeof(bytes), offset);

		if (got <= 0)
			break;
		fwrite(bytes, 1, got, stdout);
		offset += got;
	}
	fflush(stdout);
}

/* Returns whether the user quit. The recording then still takes a moment to end. */
static bool watch(struct recorder *recorder, struct top *top)
{
	bool quit = false;

	while (recorder_step(recorder)) {
		if (quit || top_update(top, recorder->capture.now))
			continue;
		quit = true;
		signals_quit();
	}
	return quit;
}

int run_top(struct options *options)
{
	static struct recorder_settings settings;
	static struct recorder recorder;
	bool on_screen = is_styled_terminal(STDOUT_FILENO) && isatty(STDIN_FILENO);
	int status = settings_from_options(&settings, options);
	FILE *aside = NULL;
	struct top *top;
	bool quit;

	if (status)
		return status;
	if (on_screen && !HAVE_NCURSES) {
		note_absence(LIBRARY_NCURSES);
		on_screen = false;
	}
	if (on_screen && options->command)
		aside = set_output_aside(&settings.redirection);
	if (prepare_or_advise(&recorder, &settings, options, model_create()))
		return EXIT_FAILED;

	top = top_create(recorder.model, on_screen, given_or(options->top, TEXT_TOP));
	recorder_start(&recorder, top_sink(top));
	quit = watch(&recorder, top);
	status = recorder_stop(&recorder);
	top_finish(top, recorder.capture.now, recorder.is_cut_short);
	if (aside)
		replay(aside);
	say_caveats(recorder.model);
	status = recorder_status(&recorder, status);
	return quit && status == KILLED_BY(SIGTERM) ? EXIT_DONE : status;
}
