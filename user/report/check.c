// SPDX-License-Identifier: GPL-2.0-or-later
#include "report/check.h"
#include "report/column_text.h"
#include "report/diff.h"

static const char *const titles[NR_BUDGETS] = {
	[BUDGET_PEAK_HEAP] = "peak heap", [BUDGET_LIVE] = "live at the end",
	[BUDGET_LOST] = "lost",		  [BUDGET_ALLOCATIONS] = "allocations",
	[BUDGET_PEAK_RSS] = "peak RSS",
};

/* An incomplete trace can show that a budget was exceeded, but not that it was kept. */
static const char *status_word(const struct check_report *report, const struct verdict *verdict)
{
	if (verdict->outcome == OVER_BUDGET)
		return "OVER";
	return report->trace->complete && verdict->outcome == WITHIN_BUDGET ? "ok" : "?";
}

static void print_doubts_of_lost(const struct check_report *report, const struct verdict *verdict)
{
	const struct comparable *trace = report->trace;

	if (verdict->outcome == NOT_ALL_SCANNED)
		fprintf(report->out,
			"FAIL  that leaves out %llu %s, which had no scan at the end\n",
			trace->nr_unscanned, trace->nr_unscanned == 1 ? "process" : "processes");
	if (verdict->outcome == ONLY_SAMPLED)
		fputs("FAIL  a sampled trace misses lost blocks that others point to; record without --sample-bytes\n",
		      report->out);
	else if (trace->may_have_lost_more)
		fputs("      it may be more: with blocks that were not recorded, as after an attach or a fork, free memory counts as roots\n",
		      report->out);
	if (trace->may_have_lost_less)
		fputs("      it may be less: some pages were not read, as of large shared mappings\n",
		      report->out);
}

static void print_verdict(const struct check_report *report, const struct verdict *verdict)
{
	struct short_text value = column_text(verdict->column, verdict->value);
	struct short_text limit = column_text(verdict->column, verdict->limit);
	bool is_over = verdict->outcome == OVER_BUDGET;

	/* If rounding would hide the excess, the figures are given in full. */
	if (is_over && !strcmp(value.text, limit.text)) {
		value = count_text(verdict->value);
		limit = count_text(verdict->limit);
	}
	fprintf(report->out, "%-4s  %s %s, %s %s", status_word(report, verdict),
		titles[verdict->budget], value.text, is_over ? "over" : "within", limit.text);
	if (verdict->from_baseline)
		fprintf(report->out, " (the baseline's and %g%%)",
			100.0 * (double)report->budgets->max_growth / MILLIONTHS);
	fputc('\n', report->out);
	if (verdict->outcome == HIDDEN_IN_ARENAS)
		fprintf(report->out,
			"FAIL  that leaves out up to %s of Python's small objects; record with PYTHONMALLOC=malloc, or limit --max-rss\n",
			size_text(report->trace->arenas).text);
	if (verdict->budget == BUDGET_LOST)
		print_doubts_of_lost(report, verdict);
	print_grown_sites(report->out, &verdict->blamed, verdict->column, report->top);
}

void print_check(const struct check_report *report, const verdict_list *verdicts)
{
	const struct comparable *trace = report->trace;
	const struct comparable *baseline = report->budgets->baseline;
	bool limits_live = baseline || report->budgets->limits[BUDGET_LIVE] != NO_LIMIT;

	vec_for_each(verdict, verdicts) {
		if (verdict->outcome == NOT_RECORDED && verdict->budget == BUDGET_LOST)
			fputs("FAIL  lost blocks were not looked for; record with --find-lost\n",
			      report->out);
		else if (verdict->outcome == NOT_RECORDED)
			fprintf(report->out, "FAIL  %s was not recorded\n",
				titles[verdict->budget]);
		else
			print_verdict(report, verdict);
	}
	if (limits_live && trace->totals[SUPPRESSED_SPACE])
		fprintf(report->out, "      %s more is live but suppressed\n",
			size_text(trace->totals[SUPPRESSED_SPACE]).text);
	if (report->budgets->limits[BUDGET_LOST] != NO_LIMIT && trace->excused)
		fprintf(report->out, "      %s more is lost but suppressed\n",
			size_text((s64)trace->excused).text);
	if (!trace->complete || (baseline && !baseline->complete))
		fprintf(report->out, "FAIL  the %s is INCOMPLETE, and so proves nothing\n",
			trace->complete ? "baseline" : "trace");
}
