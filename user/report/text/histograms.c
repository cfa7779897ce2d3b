// SPDX-License-Identifier: GPL-2.0-or-later
/* The sizes and lifetimes of blocks, as bars. */
#include "report/text/sections.h"

#include <math.h>

static const char longest_bar[] = "##############################";

struct histogram_style {
	const char *title;
	unsigned int buckets_per_line;
	struct short_text (*bound_text)(u64 bound);
};

/* Line N counts the buckets up to N times buckets_per_line that no earlier line counts. */
struct histogram_lines {
	double counts[NR_BUCKETS];
	double largest;
	unsigned int first, end; /* the lines outside these are empty */
};

static struct histogram_lines make_lines(const double *buckets, unsigned int buckets_per_line)
{
	struct histogram_lines lines = { .first = NR_BUCKETS };
	unsigned int bucket;

	for (bucket = 0; bucket < NR_BUCKETS; bucket++) {
		unsigned int line = (bucket + buckets_per_line - 1) / buckets_per_line;

		if (buckets[bucket] <= 0)
			continue;
		lines.counts[line] += buckets[bucket];
		lines.largest = fmax(lines.largest, lines.counts[line]);
		lines.first = min(lines.first, line);
		lines.end = line + 1;
	}
	return lines;
}

static void print_histogram(const struct report *report, const struct histogram_style *style,
			    const double *buckets)
{
	struct histogram_lines lines = make_lines(buckets, style->buckets_per_line);
	unsigned int line;

	if (!lines.end)
		return;
	print_heading(report, "%s", style->title);
	for (line = lines.first; line < lines.end; line++) {
		s64 bound = bucket_bound(line * style->buckets_per_line);
		double count = lines.counts[line];
		int width = (int)ceil((double)strlen(longest_bar) * count / lines.largest);

		fprintf(report->out, "  under %9s %13s  %.*s\n", style->bound_text(bound).text,
			count_text(llround(count)).text, width, longest_bar);
	}
}

static struct short_text unsigned_size_text(u64 bytes)
{
	return size_text((s64)bytes);
}

void print_histograms(const struct report *report)
{
	static const struct histogram_style sizes = {
		.title = "Sizes",
		.buckets_per_line = 2,
		.bound_text = unsigned_size_text,
	};
	static const struct histogram_style lifetimes = {
		.title = "Lifetimes of freed blocks",
		.buckets_per_line = 4,
		.bound_text = duration_text,
	};

	print_histogram(report, &sizes, report->model->histograms.sizes);
	print_histogram(report, &lifetimes, report->model->histograms.lifetimes);
}
