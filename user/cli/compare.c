// SPDX-License-Identifier: GPL-2.0-or-later
/* diff and check: a trace against another, or against budgets. */
#include "analysis/comparison.h"
#include "cli/load.h"
#include "export/caveats.h"
#include "formats/output.h"

#include <sys/stat.h>

#define DIFF_TOP 10
#define CHECK_TOP 3

static int load_comparable(const struct options *options, const char *path,
			   struct comparable *comparable)
{
	struct suppressions suppressions;
	struct model *model = model_create();
	struct summary summary;
	int result = load_suppressions(options, &suppressions) ?:
			     load_trace(options, path, model, NULL);

	if (!result) {
		summary_init(&summary, model, &suppressions);
		comparable_from_summary(comparable, &summary);
		summary_free(&summary);
		if (!comparable->complete || model->recording.sample_bytes)
			say_caveats(model);
	}
	suppressions_free(&suppressions);
	model_free(model);
	return result;
}

static void print_sites(FILE *out, const char *title, const difference_list *list, bool grew,
			unsigned int column, size_t limit)
{
	size_t i;

	for (i = 0; i < min(list->count, limit ?: SIZE_MAX); i++) {
		const struct difference *difference = &list->at[grew ? i : list->count - 1 - i];

		if ((difference->new > difference->old) != grew)
			break;
		fputs(i ? "" : title, out);
		print_difference(out, difference, column);
	}
}

static void print_total(FILE *out, const char *title, unsigned int column, u64 old, u64 new)
{
	if (old || new)
		fprintf(out, "%-16s %12s %12s %12s\n", title, column_text(column, old).text,
			column_text(column, new).text, change_text(column, old, new).text);
}

static const unsigned int diff_columns[] = { PEAK_SPACE, LIVE_SPACE, ALLOC_OBJECTS, ALLOC_SPACE,
					     MAPPED_SPACE };

static void print_diff(FILE *out, const struct comparable *old, const struct comparable *new,
		       unsigned int column, size_t limit)
{
	static const char *const titles[] = { "Peak heap", "Live at the end", "Allocations",
					      "Allocated", "Mapped" };
	difference_list list = list_differences(old, new, column);
	autofree char *grew = format("\nGrew, in %s\n", column_name(column));
	autofree char *shrank = format("\nShrank, in %s\n", column_name(column));
	size_t i;

	if (!old->complete || !new->complete)
		fprintf(out, "%s INCOMPLETE, so these numbers may be wrong.\n\n",
			old->complete ? "The new trace is" :
			new->complete ? "The old trace is" :
					"Both traces are");
	fprintf(out, "%-16s %12s %12s %12s\n", "", "Old", "New", "Change");
	for (i = 0; i < ARRAY_SIZE(diff_columns); i++)
		print_total(out, titles[i], diff_columns[i], old->totals[diff_columns[i]],
			    new->totals[diff_columns[i]]);
	print_total(out, "Peak RSS", PEAK_SPACE, old->peak_rss, new->peak_rss);
	print_sites(out, grew, &list, true, column, limit);
	print_sites(out, shrank, &list, false, column, limit);
	if (!list.count)
		fprintf(out, "\nNo site changed in %s; --sample-type chooses another measure.\n",
			column_name(column));
	vec_free(&list);
}

static void print_diff_json(FILE *out, const struct comparable *old, const struct comparable *new,
			    unsigned int column)
{
	difference_list list = list_differences(old, new, column);

	fprintf(out,
		"{\"complete\": %s, \"sample_type\": \"%s\", \"old\": %llu, \"new\": %llu, \"sites\": [",
		old->complete && new->complete ? "true" : "false", column_name(column),
		old->totals[column], new->totals[column]);
	vec_for_each(difference, &list) {
		fprintf(out, "%s\n{\"old\": %llu, \"new\": %llu, \"stack\": ",
			difference == list.at ? "" : ",", difference->old, difference->new);
		print_json_string(out, text_of(difference->text + strspn(difference->text, " ")));
		fputc('}', out);
	}
	fputs("]}\n", out);
	vec_free(&list);
}

int run_diff(struct options *options)
{
	static struct comparable old, new;
	struct output output;
	unsigned int column;

	if (check_sample_type(options) || check_not_input(options, options->output))
		return EXIT_USAGE;
	if (load_comparable(options, options->operands.at[0], &old) ||
	    load_comparable(options, options->operands.at[1], &new) ||
	    output_open(&output, options->output, 0))
		return EXIT_FAILED;
	if (old.has_heap != new.has_heap)
		say("warning: only the %s trace has the heap", old.has_heap ? "old" : "new");
	column = old.has_heap && new.has_heap ? LIVE_SPACE : MAPPED_SPACE;
	column = options->sample_type ? (unsigned int)find_measure(options->sample_type) : column;
	if (options->json)
		print_diff_json(output_stream(&output), &old, &new, column);
	else
		print_diff(output_stream(&output), &old, &new, column,
			   given_or(options->top, DIFF_TOP));
	return output_close(&output, true) ? EXIT_FAILED : EXIT_DONE;
}

struct budget {
	const char *title;
	unsigned int column; /* by which sites are blamed */
	u64 limit;
	bool is_rss;
};

static u64 spent(const struct comparable *comparable, const struct budget *budget)
{
	return budget->is_rss ? comparable->peak_rss : comparable->totals[budget->column];
}

static bool is_known(const struct comparable *comparable, const struct budget *budget)
{
	return budget->is_rss ? comparable->peak_rss : comparable->has_heap;
}

/* Sites are blamed for what they have more than in @base. Returns whether it is over. */
static bool judge(const struct options *options, const struct comparable *trace,
		  const struct comparable *base, struct budget budget, const char *reason)
{
	u64 value = spent(trace, &budget);
	bool over = value > budget.limit;
	difference_list list = list_differences(base, trace, budget.column);
	struct short_text shown = column_text(budget.column, value),
			  limit = column_text(budget.column, budget.limit);

	if (over && !strcmp(shown.text, limit.text)) {
		shown = count_text(value);
		limit = count_text(budget.limit);
	}
	printf("%-4s  %s %s, %s %s%s\n",
	       over	       ? "OVER" :
	       trace->complete ? "ok" :
				 "?",
	       budget.title, shown.text, over ? "over" : "within", limit.text, reason);
	if (over)
		print_sites(stdout, "", &list, true, budget.column,
			    given_or(options->top, CHECK_TOP));
	vec_free(&list);
	return over;
}

static int check_budgets(const struct options *options, const struct comparable *trace,
			 const struct comparable *base)
{
	const struct budget budgets[] = {
		{ "peak heap", PEAK_SPACE, options->max_peak },
		{ "live at the end", LIVE_SPACE, options->max_leaked },
		{ "allocations", ALLOC_OBJECTS, options->max_allocations },
		{ "peak RSS", trace->has_heap ? PEAK_SPACE : MAPPED_SPACE, options->max_rss, true },
	};
	autofree char *reason =
		format(" (the baseline's and %g%%)", 100.0 * (double)options->max_growth / WHOLE);
	bool over = false, failed = !trace->complete || (base && !base->complete);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(budgets); i++) {
		struct budget budget = budgets[i];
		bool wanted = budget.limit != UNSET || (base && is_known(base, &budget));

		if (wanted && !is_known(trace, &budget)) {
			printf("FAIL  %s was not recorded\n", budget.title);
			failed = true;
			continue;
		}
		if (budget.limit != UNSET)
			over |= judge(options, trace, &(struct comparable){}, budget, "");
		if (!base || !is_known(base, &budget))
			continue;
		budget.limit = spent(base, &budget) +
			       (u64)((unsigned __int128)spent(base, &budget) * options->max_growth /
				     WHOLE);
		over |= judge(options, trace, base, budget, reason);
	}
	if (trace->totals[SUPPRESSED_SPACE] && (base || options->max_leaked != UNSET))
		printf("      %s more is live but suppressed\n",
		       size_text(trace->totals[SUPPRESSED_SPACE]).text);
	if (!trace->complete || (base && !base->complete))
		printf("FAIL  the %s is INCOMPLETE, and so proves nothing\n",
		       trace->complete ? "baseline" : "trace");
	return over ? EXIT_OVER_BUDGET : failed ? EXIT_FAILED : EXIT_DONE;
}

/* A file is read for its first byte and then again; a pipe can only be a report. */
static int load_baseline(const struct options *options, struct comparable *base)
{
	struct stat status = {};
	struct input input;
	int result;

	if (!stat(options->baseline, &status) && S_ISDIR(status.st_mode))
		return load_comparable(options, options->baseline, base);
	if (input_open(&input, options->baseline))
		return -1;
	result = input_fill(&input, 3);
	if (input.size >= 3 && !memcmp(input.data, "\xef\xbb\xbf", 3))
		input_skip(&input, 3);
	if (!result &&
	    (!S_ISREG(status.st_mode) || (input.size && memchr("{ \t\r\n", *input.data, 5))))
		result = comparable_from_json(base, &input);
	else if (!result)
		result = load_comparable(options, options->baseline, base);
	input_close(&input);
	return result;
}

int run_check(struct options *options)
{
	static struct comparable trace, base;

	if (!options->baseline != (options->max_growth == UNSET)) {
		say("--baseline and --max-growth go together, as in --baseline old.fxt --max-growth 5%%");
		return EXIT_USAGE;
	}
	if ((options->max_peak & options->max_leaked & options->max_allocations &
	     options->max_rss) == UNSET &&
	    !options->baseline) {
		say("check needs a budget, such as --max-peak 100M or --max-leaked 0");
		return EXIT_USAGE;
	}
	if (load_comparable(options, options->operands.at[0], &trace) ||
	    (options->baseline && load_baseline(options, &base)))
		return EXIT_FAILED;
	return check_budgets(options, &trace, options->baseline ? &base : NULL);
}
