// SPDX-License-Identifier: GPL-2.0-or-later
/* The page's figures. They are by site and not by stack, so that it can show one process alone. */
#include "report/page/data.h"

/* These follow the summary's columns. */
enum page_column {
	GROWTH_SPACE = NR_COLUMNS,
	GROWTH_RATE,
	REFUSED_SPACE,
	WRONG_FREES,
	NR_PAGE_COLUMNS,
};

static const char *page_column_name(unsigned int column)
{
	switch (column) {
	case GROWTH_SPACE:
		return "growth_space";
	case GROWTH_RATE:
		return "growth_rate";
	case REFUSED_SPACE:
		return "refused_space";
	case WRONG_FREES:
		return "wrong_frees";
	default:
		return column_name(column);
	}
}

/* Whether a 0 in @column would mean "none", and not "unknown". */
static bool is_recorded(const struct summary *summary, unsigned int column)
{
	const struct recording *recording = &summary->model->recording;

	switch (column) {
	case ALLOC_OBJECTS:
	case ALLOC_SPACE:
	case INUSE_OBJECTS:
	case INUSE_SPACE:
	case PEAK_SPACE:
	case OWN_PEAK_SPACE:
	case LIVE_SPACE:
	case LIVE_OBJECTS:
		return recording_has_heap(recording);
	case TEMPORARY_OBJECTS:
		return recording_has_heap(recording) && !recording->sample_bytes;
	case PAGE_FAULTS:
	case SAMPLES:
	case CPU_TIME:
		/* A trace has their periods even if there was no module to take samples. */
		return summary->totals[column] != 0;
	default:
		return column >= NR_MEASURES || is_measured(summary->model, column);
	}
}

static void print_columns(FILE *out, const struct summary *summary)
{
	unsigned int column;

	fputs(",\n\"columns\":[", out);
	for (column = 0; column < NR_PAGE_COLUMNS; column++) {
		print_comma(out, column);
		fprintf(out, "{\"isRecorded\":%d", is_recorded(summary, column));
		print_text_member(out, "name", page_column_name(column));
		fputc('}', out);
	}
	fputc(']', out);
}

/* Its stack, its process, and pairs of a column and a value that is not 0. */
static void print_site(FILE *out, u32 stack_index, u32 process, const u64 *values)
{
	unsigned int column;

	fprintf(out, "[%u,%u", stack_index, process);
	for (column = 0; column < NR_PAGE_COLUMNS; column++)
		if (values[column])
			fprintf(out, ",%u,%llu", column, values[column]);
	fputc(']', out);
}

/* These are at the same indexes as in the model, and so as their tracks. */
static void print_model_sites(const struct report *report, struct page_stacks *stacks)
{
	const struct summary *summary = &report->summary;
	const struct model *model = report->model;
	struct rounding rounding;
	size_t i;

	rounding_init(&rounding, model);
	for (i = 0; i < model->sites.count; i++) {
		const struct site *site = &model->sites.at[i];
		u32 stack_index = page_stack_index(stacks, site->key.stack, site->key.pool);
		u64 values[NR_PAGE_COLUMNS] = {};

		measure_columns(summary, &rounding, i, values);
		values[WRONG_FREES] = site->misuses[DOUBLE_FREE] + site->misuses[INVALID_FREE];
		print_comma(report->out, i);
		print_site(report->out, stack_index, site->key.process, values);
	}
	rounding_free(&rounding);
}

static void print_growing_sites(const struct report *report, struct page_stacks *stacks)
{
	size_t i;

	for (i = 0; i < report->growing.count; i++) {
		const struct growth *growth = &report->growing.at[i];
		u32 stack_index = page_stack_index(stacks, growth->stack, growth->pool);
		u64 values[NR_PAGE_COLUMNS] = { [GROWTH_SPACE] = growth_over_run(growth) };

		if (growth_has_rate(growth))
			values[GROWTH_RATE] = growth_rate(growth);
		print_comma(report->out, i);
		print_site(report->out, stack_index, growth->process->index, values);
	}
}

/* A stack whose every call failed has no site in the model. */
static void print_refused_sites(const struct report *report, struct page_stacks *stacks)
{
	size_t printed = 0;

	vec_for_each(failure, &report->model->failures) {
		const struct process *process =
			process_at(report->model, failure->pid, failure->time);
		u64 values[NR_PAGE_COLUMNS] = { [REFUSED_SPACE] = failure->size };

		if (!process)
			continue;
		print_comma(report->out, printed);
		print_site(report->out, page_stack_index(stacks, failure->stack, 0), process->index,
			   values);
		printed++;
	}
}

void page_print_sites(const struct report *report, struct page_stacks *stacks)
{
	print_columns(report->out, &report->summary);
	fputs(",\n\"sites\":[", report->out);
	print_model_sites(report, stacks);
	fputs("],\n\"growingSites\":[", report->out);
	print_growing_sites(report, stacks);
	fputs("],\n\"refusedSites\":[", report->out);
	print_refused_sites(report, stacks);
	fputc(']', report->out);
}
