// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel charges and no live block or mapping explains. */
#include "analysis/findings/internal.h"

#define LARGE_SHARE_DIVISOR 4
/* The kernel can drop pages of files, and every program has some, so they need more. */
#define NOTABLE_FILE_BYTES (128 * MIB)

static bool is_large_share(u64 bytes, u64 whole)
{
	return bytes >= max(NOTABLE_BYTES, whole / LARGE_SHARE_DIVISOR);
}

static bool knows_free_bytes(const struct model *model)
{
	return recording_has_heap(&model->recording) && is_complete(model);
}

static const struct holding *most_pinning(const struct inquiry *inquiry,
					  const struct process *process)
{
	const struct holding *most = NULL;

	vec_for_each(holding, &inquiry->by_process[process->index])
		if ((*holding)->pinned > (most ? most->pinned : MIB))
			most = *holding;
	return most;
}

static struct finding judge_retained(const struct inquiry *inquiry, const struct process *process,
				     enum mt_part part)
{
	struct finding finding = { .kind = FOUND_RETAINED, .process = process, .part = part };
	bool went_on = went_on_after_peak(process);
	const struct books *books = went_on ? &process->books : &process->peak_books;
	/* Blocks that the model got after a scan may have been there for it. */
	u64 unseen = went_on ? less(process->heap, books->known_heap) :
			       peak_heap_unseen(process, books);
	u64 bytes = less(books->parts[part], unseen);

	finding.whole = books_in_use(books);
	if (!knows_free_bytes(inquiry->model) || !is_large_share(bytes, finding.whole))
		return finding;
	finding.bytes = bytes;
	finding.live = books->parts[MT_PART_HEAP];
	finding.at_line = min(books->parts[MT_PART_TRIMMABLE], bytes);
	place_finding(&finding, most_pinning(inquiry, process));
	return finding;
}

static u64 touched_in_mappings(const struct inquiry *inquiry, const struct process *process)
{
	u64 bytes = 0;

	vec_for_each(holding, &inquiry->by_process[process->index])
		if ((*holding)->series == SERIES_MAPPED &&
		    (*holding)->mapping_kind == MAPPED_DIRECTLY)
			bytes += (*holding)->amounts[AT_PEAK];
	return bytes;
}

/* Without the heap, this has findings of its own. */
static u64 allocators_growth(const struct inquiry *inquiry, const struct process *process)
{
	u64 bytes = 0;

	vec_for_each(holding, &inquiry->by_process[process->index])
		if ((*holding)->mapping_kind == MAPPED_BY_ALLOCATOR)
			bytes += (*holding)->amounts[GAINED];
	return bytes;
}

static u64 bytes_without_site(const struct inquiry *inquiry, const struct process *process,
			      enum mt_part part)
{
	const u64 *parts = process->peak_books.parts;
	u64 unseen = peak_heap_unseen(process, &process->peak_books);
	bool was_attached_to = process->earlier_peak_rss == UNKNOWN_PEAK_RSS;

	switch (part) {
	case MT_PART_RETAINED:
		return knows_free_bytes(inquiry->model) ?
			       0 :
			       less(parts[part], unseen + allocators_growth(inquiry, process));
	case MT_PART_OTHER:
		return less(parts[part], unseen);
	case MT_PART_OLDER:
		/* What a child has from its parent has its sites there. */
		return was_attached_to ? parts[part] : 0;
	case MT_PART_FILE:
		return parts[part] >= NOTABLE_FILE_BYTES ? parts[part] : 0;
	case MT_PART_SHARED:
	case MT_PART_HUGETLB:
		if (process->has_older_blocks && !was_attached_to)
			return 0;
		return less(parts[part],
			    less(touched_in_mappings(inquiry, process), parts[MT_PART_MAPPINGS]));
	default:
		return parts[part];
	}
}

/* Where no block or mapping has a site, the faults that brought the pages in may. */
static void blame_page_faults(const struct inquiry *inquiry, struct finding *finding)
{
	const struct model *model = inquiry->model;
	struct map faults = {}; /* by the holding's index */
	u64 most = 0;

	vec_for_each(index, &finding->process->sites) {
		const struct site *site = &model->sites.at[*index];
		u64 holding = inquiry->holding_of[*index];
		u64 sum = map_get(&faults, holding) + site->faults;

		if (!site->faults)
			continue;
		map_set(&faults, holding, sum);
		if (sum > most) {
			most = sum;
			finding->stack = site->key.stack;
		}
	}
	map_free(&faults);
	finding->series = SERIES_FAULTED;
	if (most * bytes_a_fault_sample(&model->recording) < finding->bytes / LARGE_SHARE_DIVISOR)
		finding->stack = 0;
}

static struct finding judge_part(const struct inquiry *inquiry, const struct process *process,
				 enum mt_part part)
{
	struct finding finding = { .kind = FOUND_NO_SITE, .process = process, .part = part };
	u64 bytes = bytes_without_site(inquiry, process, part);

	finding.whole = books_in_use(&process->peak_books);
	if (part == MT_PART_PAGE_TABLES)
		finding.whole += bytes;
	if (!is_large_share(bytes, finding.whole))
		return finding;
	finding.bytes = bytes;
	if (part == MT_PART_COLLECTED)
		blame_collected_heap(inquiry, &finding);
	else if (part != MT_PART_OLDER)
		blame_page_faults(inquiry, &finding);
	return finding;
}

static u32 stack_of_largest_mapping(const struct model *model, const struct process *process)
{
	const struct site *largest = NULL;

	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];

		if (site->largest_anonymous >
		    (largest ? largest->largest_anonymous : NOTABLE_BYTES))
			largest = site;
	}
	return largest ? largest->key.stack : 0;
}

/* The kernel keeps the peak of RSS, even if it came and went between two scans. */
static struct finding judge_unread_peak(const struct inquiry *inquiry,
					const struct process *process, enum mt_part part)
{
	struct finding finding = { .kind = FOUND_NO_SITE, .obstacle = PEAK_UNREAD, .part = part };
	const struct books *books = &process->peak_books;
	u64 heap = books->parts[MT_PART_HEAP] + books->parts[MT_PART_RETAINED];
	u64 known = books_in_use(books) + less(process->peak_heap, heap) +
		    less(process->peak_arenas, books->parts[MT_PART_ARENAS]);
	u64 bytes = less(process->peak_rss, known);

	if (!books->time || bytes < max(NOTABLE_BYTES, process->peak_rss / 2))
		return finding;
	finding.process = process;
	finding.bytes = bytes;
	finding.whole = process->peak_rss;
	blame_page_faults(inquiry, &finding);
	if (!finding.stack) {
		finding.stack = stack_of_largest_mapping(inquiry->model, process);
		finding.series = SERIES_MAPPED;
	}
	return finding;
}

static u64 name_key(struct intern *names, const struct process *process)
{
	return intern(names, process->name, strlen(process->name), NULL);
}

/* The bytes of the findings so far, by the id in @names of their processes' name. */
static struct map add_up_findings(const struct inquiry *inquiry, struct intern *names)
{
	struct map sums = {};

	vec_for_each(finding, &inquiry->findings) {
		u64 key;

		if (!finding->process || !is_ranked_by_bytes(finding) || !finding->bytes)
			continue;
		key = name_key(names, finding->process);
		map_set(&sums, key, map_get(&sums, key) + finding->bytes);
	}
	return sums;
}

/* Without the heap or the pages, as for a whole machine, this is all that is known. */
static void add_growing_processes(struct inquiry *inquiry)
{
	growth_list growing = find_growing_processes(inquiry->history);
	struct intern names = {};
	struct map explained = add_up_findings(inquiry, &names);

	vec_for_each(growth, &growing) {
		struct finding finding = { .kind = FOUND_NO_SITE,
					   .obstacle = RSS_GREW,
					   .process = growth->process,
					   .growth = *growth };

		finding.bytes = less(growth->bytes, growth->process->books.parts[MT_PART_TRACER]);
		if (finding.bytes < NOTABLE_BYTES ||
		    map_get(&explained, name_key(&names, growth->process)) >= finding.bytes / 2)
			continue;
		blame_page_faults(inquiry, &finding);
		vec_push(&inquiry->findings, finding);
	}
	vec_free(&growing);
	map_free(&explained);
	intern_free(&names);
}

void find_parts(struct inquiry *inquiry)
{
	static const enum mt_part parts[] = {
		MT_PART_RETAINED, MT_PART_LAZY_FREE,   MT_PART_HUGETLB,	 MT_PART_STACKS,
		MT_PART_STATIC,	  MT_PART_FILE,	       MT_PART_SHARED,	 MT_PART_OLDER,
		MT_PART_OTHER,	  MT_PART_PAGE_TABLES, MT_PART_COLLECTED
	};
	size_t i;

	vec_for_each(workers, &inquiry->groups) {
		judge_workers(inquiry, workers, judge_retained, MT_PART_RETAINED);
		judge_workers(inquiry, workers, judge_unread_peak, MT_PART_OTHER);
		for (i = 0; i < ARRAY_SIZE(parts); i++)
			judge_workers(inquiry, workers, judge_part, parts[i]);
	}
	add_growing_processes(inquiry);
}
