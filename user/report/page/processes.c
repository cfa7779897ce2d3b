// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's processes, in the model's order. */
#include "report/finding_text.h"
#include "report/page/data.h"

static void print_process(FILE *out, const struct model *model, const struct process *process)
{
	const struct recording *recording = &model->recording;
	u64 ended = process->state == PROCESS_RUNNING ? recording->ended : process->ended;
	autofree char *title = process_text(model, process);
	autofree char *fate = process_fate(process);

	fprintf(out, "{\"count\":%llu,\"wasScanned\":%d", process->count, process->was_scanned);
	fprintf(out, ",\"peakRss\":%llu,\"peakHeap\":%llu", process->peak_rss, process->peak_heap);
	fprintf(out, ",\"started\":%llu", time_since_start(recording, process->started));
	fprintf(out, ",\"ended\":%llu", time_since_start(recording, ended));
	print_text_member(out, "name", process->name);
	print_text_member(out, "title", title);
	print_text_member(out, "fate", fate);
	print_text_member(out, "user", process->user);
	print_text_member(out, "cgroup", process->cgroup);
	fputc('}', out);
}

void page_print_processes(const struct report *report)
{
	const struct model *model = report->model;
	size_t i;

	fputs(",\n\"processes\":[", report->out);
	for (i = 0; i < model->processes.count; i++) {
		print_comma(report->out, i);
		print_process(report->out, model, model->processes.at[i]);
	}
	fputc(']', report->out);
}
