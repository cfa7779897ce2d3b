// SPDX-License-Identifier: GPL-2.0-or-later
/* The parts of what the kernel charged to the largest process at its peak, and to all together. */
#include "report/finding_text.h"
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
	{ MT_PART_ARENAS, "Python's arenas for small objects" },
	{ MT_PART_COLLECTED, "garbage-collected heap, with its runtime's tables and code" },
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

/* One reading, and whose it is. */
struct reading {
	const struct books *books;
	const char *whose;
	const char *occasion; /* or empty */
	bool follows_clean_up;
};

static void print_part(const struct report *report, const struct reading *reading,
		       enum mt_part part, const char *title)
{
	const struct books *books = reading->books;
	u64 bytes = books->parts[part], trimmable = books->parts[MT_PART_TRIMMABLE];
	double percent = 100 * (double)bytes / (double)books_resident(books);

	if (part == MT_PART_RETAINED && !has_heap(report))
		title = "the heap, live or free";
	else if (part == MT_PART_RETAINED && !is_complete(report->model))
		title = "retained by the allocator: free, or in blocks that the trace lacks";
	else if (part == MT_PART_RETAINED && reading->follows_clean_up)
		title = report->shows_all ?
				"retained by the allocator, after its final clean-up" :
				"freed after its peak, and not given back before it ended";
	fprintf(report->out, "  %10s %3.0f%%  %s", size_text(bytes).text, percent, title);
	if (part == MT_PART_RETAINED && trimmable && is_complete(report->model) &&
	    (report->shows_all || !reading->follows_clean_up))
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

static void print_parts(const struct report *report, const struct reading *reading)
{
	const struct books *books = reading->books;
	/* A checkpoint does not have the time of a peak's reading. */
	bool has_time = !*reading->occasion || books->time > report->model->restored_at ||
			recording_lacks_events(&report->model->recording);
	autofree char *time = format(" at %s", moment_text(report->model, books->time).text);
	u64 swap = books->parts[MT_PART_SWAP];
	autofree char *in_swap = format(", and %s in swap", size_text(swap).text);
	size_t i;

	print_heading(report, "Resident in %s%s%s: %s%s", reading->whose, has_time ? time : "",
		      reading->occasion, size_text(books_resident(books)).text,
		      swap ? in_swap : "");
	for (i = 0; i < ARRAY_SIZE(rows); i++)
		if (books->parts[rows[i].part])
			print_part(report, reading, rows[i].part, rows[i].title);
	print_beside_rss(report->out, books);
	print_imbalance(report->out, books);
}

/* The one whose scans found the most, or NULL. */
static const struct process *largest_scanned_process(const struct model *model)
{
	const struct process *largest = NULL;
	u64 most = 0;

	vec_for_each(process, &model->processes) {
		if (books_in_use(&(*process)->peak_books) > most) {
			largest = *process;
			most = books_in_use(&largest->peak_books);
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
		print_parts(report, &(struct reading){ together, whose, "" });
}

static bool heap_is_not_the_story(const struct report *report, const struct books *largest)
{
	u64 mapped = report->summary.totals[TOUCHED_MAPPED_SPACE];
	u64 used = books_anonymous(largest) + largest->parts[MT_PART_SHARED];

	return mapped >= max(NOTABLE_MAPPED_BYTES, used / LARGE_SHARE_DIVISOR);
}

/* A quick program may be read only once it has freed its heap. */
static bool follows_clean_up(const struct process *process, const struct books *books)
{
	return books->known_peak == process->peak_heap &&
	       peak_heap_unseen(process, books) > books->parts[MT_PART_HEAP] &&
	       !went_on_after_peak(process);
}

static char *peak_occasion(const struct process *process)
{
	u64 missed = less(process->peak_rss, books_resident(&process->peak_books));

	if (missed <= process->peak_rss / BALANCE_DIVISOR)
		return format(", its peak");
	if (process->peak_books.known_peak == process->peak_heap &&
	    process->peak_books.known_heap < process->peak_heap / 2)
		return format(", after its peak of %s", size_text((s64)process->peak_rss).text);
	return format(", the reading nearest its peak of %s",
		      size_text((s64)process->peak_rss).text);
}

static void print_unseen_heap(FILE *out, const struct process *process)
{
	const struct books *books = &process->peak_books;
	u64 unseen = peak_heap_unseen(process, books);

	if (unseen > books_resident(books) / OTHERS_DIVISOR &&
	    books->known_peak < process->peak_heap)
		fprintf(out,
			"  Its heap was changing: up to %s of the retained and unexplained bytes were live.\n",
			size_text((s64)unseen).text);
}

void print_books(const struct report *report)
{
	const struct process *process = largest_scanned_process(report->model);
	autofree char *whose = process ? process_text(report->model, process) : NULL;
	autofree char *occasion = process ? peak_occasion(process) : NULL;
	const struct books *peak, *last;
	bool differ;

	if (!process)
		return;
	peak = &process->peak_books;
	last = &process->books;
	print_parts(report,
		    &(struct reading){ peak, whose, occasion, follows_clean_up(process, peak) });
	print_unseen_heap(report->out, process);
	differ = memcmp(peak->parts, last->parts, sizeof(peak->parts)) != 0;
	if (report->shows_all && differ)
		print_parts(report,
			    &(struct reading){ last, whose, "", follows_clean_up(process, last) });
	print_together(report, peak);
	if (report->shows_all && heap_is_not_the_story(report, peak))
		print_direct_mappings(report, SHOWN_MAPPING_SITES);
}
