// SPDX-License-Identifier: GPL-2.0-or-later
/* What the page leads with: the findings, the caveats and the text report's first screen. */
#include "report/finding_text.h"
#include "report/naming.h"
#include "report/page/data.h"

static void print_first_screen(const struct report *report)
{
	struct report plain = *report;
	autofree char *text = NULL;
	size_t size;

	plain.out = must(open_memstream(&text, &size));
	plain.colour = false;
	report_opening(&plain);
	fclose(plain.out);
	fputs("\"opening\":", report->out);
	print_json_string(report->out, (struct mt_text){ text, size });
}

static void print_caveats(const struct report *report)
{
	caveat_list caveats = list_caveats(report->model);
	FILE *out = report->out;
	size_t i;

	add_naming_notes(&caveats, &report->summary);
	fputs(",\n\"caveats\":[", out);
	for (i = 0; i < caveats.count; i++) {
		print_comma(out, i);
		fprintf(out, "{\"isWarning\":%d", is_warning(caveats.at[i]));
		print_text_member(out, "text", caveats.at[i]);
		fputc('}', out);
	}
	fputc(']', out);
	free_caveats(&caveats);
}

void page_print_opening(const struct report *report)
{
	print_first_screen(report);
	print_text_member(report->out, "command", report->model->recording.command);
	fprintf(report->out, ",\"isComplete\":%d", is_complete(report->model));
	print_caveats(report);
}

/* What the finding's sites hold, in the page's words. */
static const char *series_name(const struct finding *finding)
{
	if (finding->pool)
		return "pool";
	if (finding->series == SERIES_MAPPED)
		return "mapped";
	return finding->series == SERIES_FAULTED ? "faults" : "heap";
}

static void print_finding(const struct report *report, struct page_stacks *stacks,
			  const struct finding *finding)
{
	autofree char *text = finding_text(report->model, finding);
	autofree char *advice = finding_advice(report->model, finding);
	FILE *out = report->out;

	fprintf(out, "{\"bytes\":%llu", finding->bytes);
	if (finding->process)
		fprintf(out, ",\"process\":%u", finding->process->index);
	if (finding->stack)
		fprintf(out, ",\"stack\":%u",
			page_stack_index(stacks, finding->stack, finding->pool));
	print_text_member(out, "kind", finding_kind_name(finding->kind));
	print_text_member(out, "series", series_name(finding));
	print_text_member(out, "text", text);
	print_text_member(out, "advice", advice);
	fputc('}', out);
}

void page_print_findings(const struct report *report, struct page_stacks *stacks)
{
	size_t i;

	fputs(",\n\"findings\":[", report->out);
	for (i = 0; i < report->findings.count; i++) {
		print_comma(report->out, i);
		print_finding(report, stacks, &report->findings.at[i]);
	}
	fputc(']', report->out);
}
