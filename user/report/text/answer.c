// SPDX-License-Identifier: GPL-2.0-or-later
/* The first screen: what was recorded, the findings, and what makes them doubtful. */
#include "report/finding_text.h"
#include "report/naming.h"
#include "report/text/sections.h"

/* Of a brief report. Only the warnings come before the findings. */
#define BRIEF_WARNINGS 2
#define BRIEF_NOTES 6
#define BRIEF_STACKS 3

void print_header(const struct report *report)
{
	const struct recording *recording = &report->model->recording;

	if (recording->wall_time)
		fprintf(report->out, "%s\n%s, Linux %s, from %s for ", recording->command,
			recording->host, recording->kernel,
			moment_text(report->model, recording->started).text);
	fprintf(report->out, "%s: ", duration_text(recording->ended - recording->started).text);
	if (is_complete(report->model))
		print_status(report, "the trace is complete", false);
	else
		print_status(report, "the trace is INCOMPLETE", true);
}

static size_t count_warnings(const caveat_list *caveats)
{
	size_t count = 0;

	while (count < min(caveats->count, BRIEF_WARNINGS) && is_warning(caveats->at[count]))
		count++;
	return count;
}

void print_warnings(const struct report *report)
{
	caveat_list caveats = list_caveats(report->model);
	size_t i;

	for (i = 0; i < count_warnings(&caveats); i++)
		fprintf(report->out, "%s\n", caveats.at[i]);
	free_caveats(&caveats);
}

/* The caveats that print_warnings() leaves. */
void print_notes(const struct report *report)
{
	caveat_list caveats = list_caveats(report->model);
	size_t i, first = count_warnings(&caveats), end;

	add_naming_notes(&caveats, &report->summary);
	end = report->shows_all ? caveats.count : min(caveats.count, first + BRIEF_NOTES);
	for (i = first; i < end; i++)
		fprintf(report->out, "%s%s%s\n", i == first ? "\n" : "",
			is_warning(caveats.at[i]) ? "" : "note: ", caveats.at[i]);
	if (end < caveats.count)
		fprintf(report->out, "note: --all has %zu more\n", caveats.count - end);
	free_caveats(&caveats);
}

void print_finding_list(const struct report *report)
{
	fputc('\n', report->out);
	print_findings(report->out, report->model, &report->findings, "");
}

void print_finding_stacks(const struct report *report)
{
	size_t limit = report->shows_all || report->is_length_chosen ? SIZE_MAX : BRIEF_STACKS;
	size_t shown = 0;

	vec_for_each(finding, &report->findings) {
		autofree char *lead = NULL;

		/* The kills and failures have stacks in their own sections. */
		if (!finding->stack || !is_ranked_by_bytes(finding) || !finding->bytes ||
		    shown == limit)
			continue;
		if (!shown)
			print_heading(report, "The main stack of each finding");
		lead = format("  %10s", size_text((s64)finding->bytes).text);
		print_stack(report, finding->stack, lead);
		shown++;
	}
}
