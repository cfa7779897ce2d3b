// SPDX-License-Identifier: GPL-2.0-or-later
/* The report as one HTML file: the markup, style and scripts of this folder, and their data. */
#include "report/page/data.h"

EMBED(page_html, "user/report/page/page.html");
EMBED(page_css, "user/report/page/page.css");
EMBED(page_dom_js, "user/report/page/script/dom.js");
EMBED(page_text_js, "user/report/page/script/text.js");
EMBED(page_trace_js, "user/report/page/script/trace.js");
EMBED(page_measures_js, "user/report/page/script/measures.js");
EMBED(page_view_js, "user/report/page/script/view.js");
EMBED(page_selection_js, "user/report/page/script/selection.js");
EMBED(page_search_js, "user/report/page/script/search.js");
EMBED(page_tree_js, "user/report/page/script/tree.js");
EMBED(page_graph_js, "user/report/page/script/graph.js");
EMBED(page_calls_js, "user/report/page/script/calls.js");
EMBED(page_table_js, "user/report/page/script/table.js");
EMBED(page_sites_js, "user/report/page/script/sites.js");
EMBED(page_processes_js, "user/report/page/script/processes.js");
EMBED(page_levels_js, "user/report/page/script/levels.js");
EMBED(page_timeline_js, "user/report/page/script/timeline.js");
EMBED(page_findings_js, "user/report/page/script/findings.js");
EMBED(page_controls_js, "user/report/page/script/controls.js");
EMBED(page_main_js, "user/report/page/script/main.js");

/* They share one scope. A file's constants may use only those of the files before it. */
static const char *const scripts[] = {
	page_dom_js,	   page_text_js,     page_trace_js,	page_measures_js, page_view_js,
	page_selection_js, page_search_js,   page_tree_js,	page_graph_js,	  page_calls_js,
	page_table_js,	   page_sites_js,    page_processes_js, page_levels_js,	  page_timeline_js,
	page_findings_js,  page_controls_js, page_main_js,
};

static void print_data(const struct report *report)
{
	struct page_stacks stacks = { .catalog = &report->model->catalog };

	fputc('{', report->out);
	page_print_opening(report);
	page_print_findings(report, &stacks);
	page_print_sites(report, &stacks);
	page_print_stacks(report->out, &stacks);
	page_print_processes(report);
	page_print_history(report);
	fputc('}', report->out);
	page_stacks_free(&stacks);
}

/* Print @html up to @mark, and return what follows the mark. */
static const char *print_until(FILE *out, const char *html, const char *mark)
{
	const char *found = strstr(html, mark);

	fwrite(html, 1, found - html, out);
	return found + strlen(mark);
}

void report_page(const struct report *report)
{
	FILE *out = report->out;
	const char *html = page_html;
	size_t i;

	html = print_until(out, html, "@CSS@");
	fputs(page_css, out);
	html = print_until(out, html, "@DATA@");
	print_data(report);
	html = print_until(out, html, "@JS@");
	for (i = 0; i < ARRAY_SIZE(scripts); i++)
		fputs(scripts[i], out);
	fputs(html, out);
}
