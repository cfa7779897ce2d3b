// SPDX-License-Identifier: GPL-2.0-or-later
/* The largest holders, each with the lines on the way to most of its bytes. */
#include "analysis/frames.h"
#include "report/finding_text.h"
#include "report/stack_text.h"
#include "report/text/sections.h"

#define BRIEF_HOLDERS 3
/* Of a longer path, the first line and the last few are shown. */
#define BRIEF_PATH 4
/* A holder this many times smaller than the largest is for --all. */
#define TRIFLE_RATIO 1000

static void print_step(const struct report *report, u32 stack)
{
	autofree char *text = NULL;
	frame_list frames = {};

	list_frames(&report->model->catalog, stack, &frames);
	text = frame_text(&frames.at[naming_frame(&frames)]);
	fprintf(report->out, "  %10s    -> %s\n", "", text);
	vec_free(&frames);
}

static void print_holder(const struct report *report, const struct ranked_holder *ranked)
{
	autofree char *name = holder_text(ranked->holder);
	autofree char *process = process_text(report->model, ranked->process);
	size_t i, left_out = report->shows_all ? 0 : less(ranked->path.count, BRIEF_PATH);

	fprintf(report->out, "  %10s  %s", size_text((s64)ranked->bytes).text, name);
	if (report->model->processes.count > 1)
		fprintf(report->out, ", in %s", process);
	fputc('\n', report->out);
	for (i = 0; i < ranked->path.count; i++) {
		if (!i || i > left_out)
			print_step(report, ranked->path.at[i]);
		else if (i == left_out)
			fprintf(report->out, "  %10s       (%zu more)\n", "", left_out);
	}
}

void print_holders(const struct report *report)
{
	bool is_brief = !report->shows_all && !report->is_length_chosen;
	size_t i, count = limited(report->holders.count, is_brief ? BRIEF_HOLDERS : report->top);

	if (count)
		print_heading(report, "Held by, through blocks from these lines");
	for (i = 0; i < count; i++)
		if (!is_brief ||
		    report->holders.at[i].bytes >= report->holders.at[0].bytes / TRIFLE_RATIO)
			print_holder(report, &report->holders.at[i]);
}
