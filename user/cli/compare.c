// SPDX-License-Identifier: GPL-2.0-or-later
/* diff and check: a trace against another, or against budgets. */
#include "cli/load.h"
#include "export/caveats.h"
#include "formats/output.h"
#include "report/check.h"
#include "report/diff.h"
#include "report/finding_text.h"
#include "report/saved_report.h"
#include "report/stack_text.h"

#include <sys/stat.h>

#define DIFF_TOP 10
#define CHECK_TOP 3
#define CHECK_FINDINGS 5

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define JSON_FIRST_BYTES "{ \t\r\n"

static void summarize(struct comparable *comparable, const struct model *model,
		      const struct suppressions *suppressions)
{
	struct summary summary;

	summary_init(&summary, model, suppressions);
	comparable_from_summary(comparable, &summary);
	summary_free(&summary);
	if (!is_complete(model) || model->recording.sample_bytes || comparable->nr_unscanned)
		say_caveats(model);
}

static int load_comparable(const struct options *options, const char *path,
			   struct comparable *comparable)
{
	word_list given = { .at = (char **)&path, .count = 1 };
	struct model *model = model_create();
	struct suppressions suppressions;
	int result = load_suppressions(options, &suppressions);

	if (!result)
		result = load_traces(options, &given, model, NULL);
	if (!result)
		summarize(comparable, model, &suppressions);
	suppressions_free(&suppressions);
	model_free(model);
	return result;
}

static unsigned int diff_column(const struct options *options, const struct comparable *old,
				const struct comparable *new)
{
	if (options->sample_type)
		return find_measure(options->sample_type);
	if (old->has_heap && new->has_heap)
		return LIVE_SPACE;
	return old->has_kernel && new->has_kernel ? KERNEL_SPACE : MAPPED_SPACE;
}

static int write_diff(const struct options *options, const struct comparable *old,
		      const struct comparable *new)
{
	unsigned int column = diff_column(options, old, new);
	struct output output;

	if (output_open(&output, options->output, 0))
		return -1;
	if (old->has_heap != new->has_heap)
		say("warning: only the %s trace has the heap", old->has_heap ? "old" : "new");
	if (options->json)
		print_diff_json(output_stream(&output), old, new, column);
	else
		print_diff(output_stream(&output), old, new, column,
			   given_or(options->top, DIFF_TOP));
	return output_close(&output, true);
}

int run_diff(struct options *options)
{
	static struct comparable old = { .label = short_stack_text };
	static struct comparable new = { .label = short_stack_text };

	if (check_sample_type(options) || check_not_input(options, options->output))
		return EXIT_USAGE;
	if (load_comparable(options, options->operands.at[0], &old) ||
	    load_comparable(options, options->operands.at[1], &new) ||
	    write_diff(options, &old, &new))
		return EXIT_FAILED;
	return EXIT_DONE;
}

static int skip_byte_order_mark(struct input *input)
{
	size_t size = strlen(BYTE_ORDER_MARK);

	if (input_fill(input, size))
		return -1;
	if (input->size >= size && !memcmp(input->data, BYTE_ORDER_MARK, size))
		input_skip(input, size);
	return 0;
}

/* A trace would be opened a second time, so what is not a plain file can only be a report. */
static bool is_saved_report(const char *path, const struct input *input)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return true;
	return input->size && memchr(JSON_FIRST_BYTES, input->data[0], strlen(JSON_FIRST_BYTES));
}

static int read_baseline(const struct options *options, struct input *input,
			 struct comparable *baseline)
{
	if (skip_byte_order_mark(input))
		return -1;
	if (is_saved_report(options->baseline, input))
		return comparable_from_json(baseline, input);
	return load_comparable(options, options->baseline, baseline);
}

static int load_baseline(const struct options *options, struct comparable *baseline)
{
	struct input input;
	int result;

	if (is_directory(options->baseline))
		return load_comparable(options, options->baseline, baseline);
	if (input_open(&input, options->baseline))
		return -1;
	result = read_baseline(options, &input, baseline);
	input_close(&input);
	return result;
}

_Static_assert(WHOLE == MILLIONTHS, "--max-growth is passed on as it was parsed");

static int budgets_from_options(struct budgets *budgets, const struct options *options)
{
	bool has_baseline = options->baseline != NULL;
	bool has_growth = options->max_growth != UNSET;
	enum budget budget;

	if (has_baseline != has_growth)
		return fail(
			"--baseline and --max-growth go together, as in --baseline old.fxt --max-growth 5%%");
	budgets->limits[BUDGET_PEAK_HEAP] = given_or(options->max_peak, NO_LIMIT);
	budgets->limits[BUDGET_LIVE] = given_or(options->max_leaked, NO_LIMIT);
	budgets->limits[BUDGET_LOST] = given_or(options->max_lost, NO_LIMIT);
	budgets->limits[BUDGET_ALLOCATIONS] = given_or(options->max_allocations, NO_LIMIT);
	budgets->limits[BUDGET_PEAK_RSS] = given_or(options->max_rss, NO_LIMIT);
	budgets->max_growth = given_or(options->max_growth, 0);
	if (has_baseline)
		return 0;
	for (budget = 0; budget < NR_BUDGETS; budget++)
		if (budgets->limits[budget] != NO_LIMIT)
			return 0;
	return fail("check needs a budget, such as --max-peak 100M or --max-leaked 0");
}

/* An excess is certain, so it outranks a trace that cannot be judged. */
static enum exit_status check_status(const struct comparable *trace,
				     const struct comparable *baseline,
				     const verdict_list *verdicts)
{
	enum exit_status status = EXIT_DONE;

	if (!trace->complete || (baseline && !baseline->complete))
		status = EXIT_FAILED;
	vec_for_each(verdict, verdicts) {
		if (verdict->outcome == OVER_BUDGET)
			return EXIT_OVER_BUDGET;
		if (verdict->outcome != WITHIN_BUDGET)
			status = EXIT_FAILED;
	}
	return status;
}

static void lead_with_findings(const struct history *history,
			       const struct suppressions *suppressions)
{
	struct summary summary;
	finding_list findings;

	summary_init(&summary, history->model, suppressions);
	findings = find_findings(history, &summary, CHECK_FINDINGS, NULL);
	/* The budgets are the user's own word on what is wrong. */
	if (findings.at[findings.count - 1].kind == FOUND_NOTHING)
		findings.count--;
	print_findings(stdout, history->model, &findings, "");
	if (findings.count)
		putchar('\n');
	vec_free(&findings);
	summary_free(&summary);
}

static enum exit_status judge_trace(const struct options *options, const struct history *history,
				    const struct suppressions *suppressions,
				    const struct comparable *trace, const struct budgets *budgets)
{
	verdict_list verdicts = check_budgets(trace, budgets);
	enum exit_status status = check_status(trace, budgets->baseline, &verdicts);
	struct check_report report = {
		.trace = trace,
		.budgets = budgets,
		.top = given_or(options->top, CHECK_TOP),
		.out = stdout,
	};

	if (status != EXIT_DONE)
		lead_with_findings(history, suppressions);
	print_check(&report, &verdicts);
	free_verdicts(&verdicts);
	return status;
}

int run_check(struct options *options)
{
	static struct comparable trace = { .label = short_stack_text };
	static struct comparable baseline = { .label = short_stack_text };
	static struct suppressions suppressions;
	static struct history history;
	struct budgets budgets = {};

	if (budgets_from_options(&budgets, options))
		return EXIT_USAGE;
	if (load_suppressions(options, &suppressions) ||
	    load_history(options, &options->operands, model_create(), &history))
		return EXIT_FAILED;
	summarize(&trace, history.model, &suppressions);
	if (options->baseline) {
		if (load_baseline(options, &baseline))
			return EXIT_FAILED;
		budgets.baseline = &baseline;
	}
	return judge_trace(options, &history, &suppressions, &trace, &budgets);
}
