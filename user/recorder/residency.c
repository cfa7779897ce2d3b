// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/residency.h"
#include "recorder/breakdown.h"

#include <math.h>

#define SITES_PER_RECORD 1000

struct resident_sites {
	VEC(struct resident_site) list;
	struct map positions; /* in the list, from 1, by the site's index in the model */
};

static struct resident_site *entry_for(struct resident_sites *sites, const struct model *model,
				       const struct block *block)
{
	const struct site_key *key = &model->sites.at[block->site].key;
	u64 position = map_get(&sites->positions, block->site);

	if (!position) {
		vec_push(&sites->list,
			 (struct resident_site){ .tid = key->tid, .stack = key->stack });
		position = sites->list.count;
		map_set(&sites->positions, block->site, position);
	}
	return vec_reach(&sites->list, position - 1);
}

static void add_up_resident(struct resident_sites *sites, const struct model *model,
			    const struct process *process, struct page_scan *scan)
{
	blocks_for_each(block, &process->blocks) {
		struct page_usage usage = page_scan_block(scan, block->address, block->size);
		double weight = sample_weight(&model->recording, block->size);
		struct resident_site *site;

		if (!usage.resident)
			continue;
		site = entry_for(sites, model, block);
		site->touched += llround(weight * (double)usage.resident);
		site->idle += llround(weight * (double)usage.idle);
	}
}

static void add_up_pinned(struct resident_sites *sites, const struct model *model,
			  const struct process *process, struct page_scan *scan)
{
	/* Where most blocks are not known, every page looks sparse. */
	if (model->recording.sample_bytes || process->has_older_blocks)
		return;
	blocks_for_each(block, &process->blocks) {
		u64 pinned = page_scan_pinned(scan, block->address, block->size);

		if (pinned)
			entry_for(sites, model, block)->pinned += pinned;
	}
}

static u64 hash_site(struct resident_site site)
{
	u64 hash = mt_hash(mt_hash(0, site.tid), site.stack);

	return mt_hash(mt_hash(mt_hash(hash, site.touched), site.idle), site.pinned);
}

/* Sums of hashes compare the two sets in any order. */
static bool is_news(const struct resident_sites *sites, const struct model *model,
		    const struct process *process)
{
	u64 known = 0, found = 0;

	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];

		if (site->touched)
			known += hash_site((struct resident_site){ site->key.tid, site->key.stack,
								   site->touched, site->idle,
								   site->pinned });
	}
	vec_for_each(site, &sites->list)
		found += hash_site(*site);
	return known != found || !process->was_scanned;
}

/* With no sites there is still one record, which clears those of the last scan. */
static void put_sites(const struct stream *stream, const struct process *process,
		      const struct resident_sites *sites)
{
	struct mt_event event = event_about(stream, process, MT_RESIDENT);
	size_t done = 0;

	do {
		size_t count = min(sites->list.count - done, SITES_PER_RECORD);

		event.arg.resident.continued = done > 0;
		if (count)
			event.text[MT_TEXT_SITES] =
				(struct mt_text){ &sites->list.at[done],
						  count * sizeof(struct resident_site) };
		sink_put(stream->sink, &event);
		done += count;
	} while (done < sites->list.count);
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

static u64 total_touched(const struct resident_sites *sites)
{
	u64 touched = 0;

	vec_for_each(site, &sites->list)
		touched += site->touched;
	return touched;
}

void put_residency(const struct stream *stream, struct residency *residency,
		   const struct process *process, u32 tid, struct page_history *history)
{
	struct mt_event breakdown = event_about(stream, process, MT_BREAKDOWN);
	const struct model *model = stream->model;
	struct resident_sites sites = {};
	struct page_scan scan;

	if (!page_scan_begin(&scan, &residency->tools, history, tid))
		return;
	tell_of_gap(stream, residency);
	if (residency->knows_blocks) {
		add_up_resident(&sites, model, process, &scan);
		add_up_pinned(&sites, model, process, &scan);
	}
	break_down_rss(&scan, process, breakdown.arg.parts);
	if (model->recording.sample_bytes)
		scale_live_heap(breakdown.arg.parts, total_touched(&sites));
	if (!residency->knows_blocks)
		breakdown.arg.parts[MT_PART_TRIMMABLE] = 0;
	page_scan_end(&scan);

	/* At the first scan, all of the heap is new. */
	if (scan.heap_grew && process->parts_time)
		tell_of_growth(stream, residency);
	if (!scan.failed) {
		if (residency->knows_blocks && is_news(&sites, model, process))
			put_sites(stream, process, &sites);
		sink_put(stream->sink, &breakdown);
	}
	vec_free(&sites.list);
	map_free(&sites.positions);
}
