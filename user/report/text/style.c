// SPDX-License-Identifier: GPL-2.0-or-later
/* How every section shows a heading, a stack and a time. */
#include "base/clock.h"
#include "report/stack_text.h"
#include "report/text/sections.h"

#include <stdarg.h>

#define BOLD "\033[1m"
#define BOLD_RED "\033[1;31m"
#define PLAIN "\033[0m"

static void set_style(const struct report *report, const char *style)
{
	if (report->colour)
		fputs(style, report->out);
}

void print_heading(const struct report *report, const char *format, ...)
{
	va_list args;

	fputc('\n', report->out);
	set_style(report, BOLD);
	va_start(args, format);
	vfprintf(report->out, format, args);
	va_end(args);
	set_style(report, PLAIN);
	fputc('\n', report->out);
}

void print_status(const struct report *report, const char *text, bool is_alarming)
{
	if (is_alarming)
		set_style(report, BOLD_RED);
	fputs(text, report->out);
	set_style(report, PLAIN);
	fputc('\n', report->out);
}

void print_stack(const struct report *report, u32 stack, const char *lead)
{
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	print_short_stack(report->out, &frames, lead, report->depth);
	vec_free(&frames);
}

struct short_text moment_text(const struct model *model, u64 time)
{
	if (!model->recording.wall_time)
		return duration_text(time_since_start(&model->recording, time));
	return wall_text(wall_time_at(model, time));
}
