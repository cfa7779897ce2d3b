// SPDX-License-Identifier: GPL-2.0-or-later
#include "proc/procfs.h"
#include "recorder/pages/scan.h"

/* A record of sites is no longer than other texts may be. */
#define SITES_PER_RECORD (MAX_TEXT_BYTES / sizeof(struct resident_site))
/* The kernel's counters of RSS trail the truth by some pages for each CPU. */
#define COUNTER_ERROR_BYTES (4 << 20)
#define COUNTER_ERROR_DIVISOR 16

int residency_open(struct residency *residency, u64 idle_time)
{
	find_memory_devices(&residency->memory_devices);
	return page_tools_open(&residency->tools, idle_time);
}

void residency_free(struct residency *residency)
{
	map_free(&residency->memory_devices);
	map_free(&residency->bss_sizes);
	map_free(&residency->allocator_names);
	map_free(&residency->shared_hugetlb);
}

static u64 hash_site(u32 index, u64 a, u64 b, u64 c)
{
	return a || b || c ? mt_hash(mt_hash(mt_hash(mt_hash(0, index), a), b), c) : 0;
}

/* Sums of hashes compare two sets in any order. */
struct digest {
	u64 resident, paged;
};

static struct digest digest_known(const struct scan *scan)
{
	struct digest digest = {};

	vec_for_each(index, &scan->process->sites) {
		const struct site *site = &scan->stream->model->sites.at[*index];

		digest.resident += hash_site(*index, site->touched, site->idle, site->pinned);
		digest.paged += hash_site(*index, site->swapped, site->touched_mapped, 0);
	}
	return digest;
}

static struct digest digest_found(const struct scan *scan)
{
	struct digest digest = {};

	vec_for_each(site, &scan->sites) {
		digest.resident += hash_site(site->index, site->touched, site->idle, site->pinned);
		digest.paged += hash_site(site->index, site->swapped, site->touched_mapped, 0);
	}
	return digest;
}

/* With no items there is still one record, which clears those of the last scan. */
static void put_items(const struct scan *scan, enum mt_type type, const void *items, size_t total,
		      size_t item_size)
{
	struct mt_event event = event_about(scan->stream, scan->process, type);
	size_t done = 0;

	do {
		size_t count = min(total - done, SITES_PER_RECORD);

		event.arg.resident.continued = done > 0;
		if (count)
			event.text[MT_TEXT_SITES] =
				(struct mt_text){ (const u8 *)items + done * item_size,
						  count * item_size };
		sink_put(scan->stream->sink, &event);
		done += count;
	} while (done < total);
}

static void put_sites(const struct scan *scan)
{
	struct digest known = digest_known(scan), found = digest_found(scan);
	VEC(struct resident_site) resident = {};
	VEC(struct paged_site) paged = {};

	vec_for_each(site, &scan->sites) {
		const struct site_key *key = &scan->stream->model->sites.at[site->index].key;

		if (site->touched)
			vec_push(&resident,
				 (struct resident_site){ key->tid, key->stack, site->touched,
							 site->idle, site->pinned });
		if (site->swapped || site->touched_mapped)
			vec_push(&paged, (struct paged_site){ key->tid, key->stack, site->swapped,
							      site->touched_mapped });
	}
	if (scan->residency->knows_blocks &&
	    (known.resident != found.resident || !scan->process->was_scanned))
		put_items(scan, MT_RESIDENT, resident.at, resident.count, sizeof(*resident.at));
	if (known.paged != found.paged)
		put_items(scan, MT_PAGED, paged.at, paged.count, sizeof(*paged.at));
	vec_free(&resident);
	vec_free(&paged);
}

/* @pid is 0 for several processes together. */
static void put_books(const struct stream *stream, u32 pid, const struct books *books)
{
	struct mt_event event = { .pid = pid, .tid = pid, .time = *stream->now };
	unsigned int record;

	for (record = 0; record < RECORDS_OF_A_READING; record++)
		if (books_encode(books, record, &event))
			sink_put(stream->sink, &event);
}

/* A page's use is dated to the scan that finds it, which may be long after. */
static void tell_of_gap(const struct stream *stream, struct residency *residency)
{
	u64 idle_time = residency->tools.idle_time;

	if (!idle_time || !residency->last_round || residency->told_of_gap ||
	    monotonic_time() - residency->last_round <= idle_time)
		return;
	residency->told_of_gap = true;
	put_notice(stream->sink, *stream->now, false,
		   "idle bytes may be too low: pages could not be read as often as --idle needs");
}

static void tell_of_growth(const struct stream *stream, struct residency *residency)
{
	if (residency->tools.idle_method != IDLE_SOFT_DIRTY || residency->told_of_growth)
		return;
	residency->told_of_growth = true;
	put_notice(
		stream->sink, *stream->now, false,
		"idle bytes may be too low: when the heap's mapping grows, this kernel marks all of it as written");
}

static void tell_of_guess(const struct stream *stream, struct residency *residency)
{
	if (residency->told_of_guess)
		return;
	residency->told_of_guess = true;
	put_notice(
		stream->sink, *stream->now, false,
		"where blocks or mappings of many gigabytes lie side by side and are barely used, their touched bytes were divided among them by size");
}

static void close_books(struct scan *scan, const char *status)
{
	struct books *books = &scan->books, *together = &scan->residency->together;
	u64 page_tables = kilobyte_field(status, "VmPTE");
	enum mt_part part;

	books->parts[MT_PART_PAGE_TABLES] = page_tables;
	scan->shares.parts[MT_PART_PAGE_TABLES] = page_tables;
	books->charged += page_tables;
	books->proportional = books_in_use(&scan->shares) + page_tables;
	books->processes = 1;

	for (part = 0; part < MT_NR_PARTS; part++)
		together->parts[part] += scan->shares.parts[part];
	together->charged += books->proportional;
	together->proportional += books->proportional;
	together->processes++;
}

/* smaps is read in pieces, so a mapping that mremap() moves meanwhile may be counted twice. */
static bool exceeds_peak(const struct scan *scan, const struct scan_request *request)
{
	u64 rss = books_resident(&scan->books);
	u64 least = less(rss, max(COUNTER_ERROR_BYTES, rss / COUNTER_ERROR_DIVISOR));
	autofree char *later = NULL;

	if (least <= kilobyte_field(request->status, "VmHWM") ||
	    kilobyte_field(request->status, "HugetlbPages"))
		return false;
	later = read_proc(request->tid, "status");
	return later && find_field(later, "VmHWM") && least > kilobyte_field(later, "VmHWM");
}

/* Pages that were unmapped in the middle of a reading would show as unexplained. */
static bool shrank_meanwhile(const struct scan *scan, const struct scan_request *request)
{
	u64 rss = books_resident(&scan->books);
	autofree char *later = NULL;

	if (scan->vanished <= max(COUNTER_ERROR_BYTES, rss / COUNTER_ERROR_DIVISOR))
		return false;
	later = read_proc(request->tid, "status");
	return !later || kilobyte_field(later, "VmRSS") < rss - scan->vanished / 2;
}

static void put_results(struct scan *scan, const struct scan_request *request)
{
	/* At the first scan, all of the heap is new. */
	if (scan->heap_grew && scan->process->books.time)
		tell_of_growth(scan->stream, scan->residency);
	if (scan->has_guessed)
		tell_of_guess(scan->stream, scan->residency);
	close_books(scan, request->status);
	scan->peak_rss = kilobyte_field(request->status, "VmHWM");
	put_sites(scan);
	put_books(scan->stream, scan->process->pid, &scan->books);
	if (scan->residency->knows_blocks)
		look_for_untraced(scan, request->history, scan->read_at < request->held_until);
}

void put_residency(const struct stream *stream, struct residency *residency,
		   const struct scan_request *request)
{
	struct scan scan = { .stream = stream,
			     .residency = residency,
			     .process = request->process };
	struct engine *engine = stream->objects->engine;

	if (!scan_begin(&scan, request->tid, &request->history->pages))
		return;
	/* Going through the blocks takes far longer than reading their pages. */
	if (request->held_until && scan_read_ahead(&scan)) {
		engine->ops->resume(engine, *stream->now);
		pause_end(&residency->pause);
	}
	tell_of_gap(stream, residency);
	if (residency->knows_blocks)
		scan_blocks(&scan);
	break_down(&scan);
	scan_end(&scan);
	if (!scan.pages.failed && (request->held_until || (!exceeds_peak(&scan, request) &&
							   !shrank_meanwhile(&scan, request))))
		put_results(&scan, request);
	scan_free(&scan);
}

void residency_begin_round(struct residency *residency)
{
	residency->together = (struct books){};
	map_free(&residency->shared_hugetlb);
}

void residency_end_round(const struct stream *stream, struct residency *residency)
{
	if (residency->together.processes > 1)
		put_books(stream, 0, &residency->together);
	residency_begin_round(residency);
}
