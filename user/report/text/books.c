// SPDX-License-Identifier: GPL-2.0-or-later
/* The parts of what the kernel charges to the largest process, and to all of them together. */
#include "report/text/sections.h"

/* Direct mappings get their sites here if they hold both this much and a quarter of what is used. */
#define NOTABLE_MAPPED_BYTES (4 << 20)
#define LARGE_SHARE_DIVISOR 4
#define SHOWN_MAPPING_SITES 3
/* The parts are read a moment after the kernel's figure. They may differ by one part in this. */
#define BALANCE_DIVISOR 50
/* The other processes get no table unless they add a tenth to the largest one's share. */
#define OTHERS_DIVISOR 10

static const struct {
	enum mt_part part;
	const char *title;
} rows[] = {
	{ MT_PART_HEAP, "live heap" },
	{ MT_PART_RETAINED, "free, but retained by the allocator" },
	{ MT_PART_LAZY_FREE, "given back with MADV_FREE, for the kernel to take when it needs to" },
	{ MT_PART_MAPPINGS, "direct mappings" },
	{ MT_PART_HUGETLB, "hugetlb pages" },
	{ MT_PART_STACKS, "stacks" },
	{ MT_PART_STATIC, "static data" },
	{ MT_PART_FILE, "files" },
	{ MT_PART_SHARED, "shared memory" },
	{ MT_PART_OLDER, "older than the recording or the fork" },
	{ MT_PART_TRACER, "memtrace's own rings and code" },
	{ MT_PART_OTHER, "unexplained" },
};

static void print_part(const struct report *report, const struct books *books, enum mt_part part,
		       const char *title)
{
	u64 bytes = books->parts[part], trimmable = books->parts[MT_PART_TRIMMABLE];
	double percent = 100 * (double)bytes / (double)books_resident(books);

	if (part == MT_PART_RETAINED && !has_heap(report))
		title = "the heap, live or free";
	else if (part == MT_PART_RETAINED && !is_complete(report->model))
		title = "retained by the allocator: free, or in blocks that the trace lacks";
	fprintf(report->out, "  %10s %3.0f%%  %s", size_text(bytes).text, percent, title);
	if (part == MT_PART_RETAINED && trimmable && is_complete(report->model))
		fprintf(report->out, "; trimming could return about %s", size_text(trimmable).text);
	fputc('\n', report->out);
}

static void print_beside_rss(FILE *out, const struct books *books)
{
	const u64 *parts = books->parts;

	if (parts[MT_PART_SWAP]) {
		fprintf(out, "  %10s more  in swap", size_text(parts[MT_PART_SWAP]).text);
		if (parts[MT_PART_SWAPPED_HEAP])
			fprintf(out, ", %s of it live heap",
				size_text(parts[MT_PART_SWAPPED_HEAP]).text);
		fputc('\n', out);
	}
	if (parts[MT_PART_PAGE_TABLES])
		fprintf(out, "  %10s more  in page tables\n",
			size_text(parts[MT_PART_PAGE_TABLES]).text);
}

static void print_imbalance(FILE *out, const struct books *books)
{
	u64 total = books_in_use(books) + books->parts[MT_PART_PAGE_TABLES];
	u64 difference = max(total, books->charged) - min(total, books->charged);

	if (books->charged && difference > books->charged / BALANCE_DIVISOR)
		fprintf(out, "  It changed while it was read: a moment earlier, all came to %s.\n",
			size_text(books->charged).text);
}

static void print_parts(const struct report *report, const char *whose, const struct books *books)
{
	u64 swap = books->parts[MT_PART_SWAP];
	autofree char *in_swap = format(", and %s in swap", size_text(swap).text);
	size_t i;

	print_heading(report, "Resident in %s at %s: %s%s", whose,
		      moment_text(report->model, books->time).text,
		      size_text(books_resident(books)).text, swap ? in_swap : "");
	for (i = 0; i < ARRAY_SIZE(rows); i++)
		if (books->parts[rows[i].part])
			print_part(report, books, rows[i].part, rows[i].title);
	print_beside_rss(report->out, books);
	print_imbalance(report->out, books);
}

/* The one whose last scan found the most, or NULL. */
static const struct process *largest_scanned_process(const struct model *model)
{
	const struct process *largest = NULL;
	u64 most = 0;

	vec_for_each(process, &model->processes) {
		if (books_in_use(&(*process)->books) > most) {
			largest = *process;
			most = books_in_use(&largest->books);
		}
	}
	return largest;
}

static void print_together(const struct report *report, const struct books *largest)
{
	const struct books *together = &report->model->together;
	autofree char *whose =
		format("%llu processes, with shared pages counted once,", together->processes);

	if (together->charged > largest->proportional + largest->proportional / OTHERS_DIVISOR)
		print_parts(report, whose, together);
}

static bool heap_is_not_the_story(const struct report *report, const struct books *largest)
{
	u64 mapped = report->summary.totals[TOUCHED_MAPPED_SPACE];
	u64 used = books_anonymous(largest) + largest->parts[MT_PART_SHARED];

	return mapped >= max(NOTABLE_MAPPED_BYTES, used / LARGE_SHARE_DIVISOR);
}

void print_books(const struct report *report)
{
	const struct process *process = largest_scanned_process(report->model);
	autofree char *whose = NULL;

	if (!process)
		return;
	whose = format("%s (pid %u)", process->name, process->pid);
	print_parts(report, whose, &process->books);
	print_together(report, &process->books);
	if (heap_is_not_the_story(report, &process->books))
		print_direct_mappings(report, SHOWN_MAPPING_SITES);
}
