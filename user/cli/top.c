// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/top.h"
#include "cli/live.h"
#include "model/measures.h"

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
	redirection->streams[STDERR_FILENO] = isatty(STDERR_FILENO) ? fileno(aside) : 0;
	return aside;
}

static void replay(FILE *aside)
{
	char bytes[4096];
	off_t offset = 0;
	ssize_t got;

	for (; (got = pread(fileno(aside), bytes, sizeof(bytes), offset)) > 0; offset += got)
		fwrite(bytes, 1, got, stdout);
	fflush(stdout);
}

int run_top(struct options *options)
{
	static struct capture_options wanted;
	static struct capture capture;
	bool quit = false, on_screen = is_styled_terminal(STDOUT_FILENO) && isatty(STDIN_FILENO);
	int status = capture_from_options(&wanted, options);
	FILE *aside = on_screen && options->command ? set_output_aside(&wanted.redirection) : NULL;
	struct top *top;

	if (status)
		return status;
	wanted.runs_long = true;
	if (capture_prepare(&capture, &wanted, model_create()))
		return EXIT_FAILED;
	top = top_create(capture.model, on_screen, given_or(options->top, TEXT_TOP));
	capture_start(&capture, NULL);
	while (capture_step(&capture)) {
		if (quit || top_update(top, capture.now))
			continue;
		quit = true;
		capture_quit();
	}
	status = capture_stop(&capture);
	top_finish(top, capture.now);
	if (aside)
		replay(aside);
	say_caveats(capture.model);
	status = capture_status(&capture, status);
	return quit && status == 128 + SIGTERM ? EXIT_DONE : status;
}
