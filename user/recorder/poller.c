// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/poller.h"
#include "model/checkpoint.h"
#include "proc/procfs.h"
#include "recorder/breakdown.h"

#include <math.h>

#define TOTALS_INTERVAL (10 * MILLISECOND)
#define SCAN_INTERVAL SECOND
/* Readings are spaced so that they take at most one part in this of the time. */
#define DUTY 20
#define SITES_PER_RECORD 1000

static struct mt_event event_about(const struct watcher *watcher, const struct process *process,
				   enum mt_type type)
{
	return (struct mt_event){
		.type = type, .pid = process->pid, .tid = process->pid, .time = *watcher->now
	};
}

void watcher_put_totals(struct watcher *watcher, const struct process *process)
{
	struct watched *watched = vec_reach(&watcher->watched, process->index);
	struct mt_event event = event_about(watcher, process, MT_TOTALS);

	if (watched->heap == process->heap && watched->mapped == process->mapped)
		return;
	watched->heap = event.arg.totals.heap = process->heap;
	watched->mapped = event.arg.totals.mapped = process->mapped;
	watched->totals_due = event.time + TOTALS_INTERVAL;
	sink_put(watcher->sink, &event);
}

void watcher_forget(struct watcher *watcher, const struct process *process)
{
	watcher_put_totals(watcher, process);
	page_history_free(&watcher->watched.at[process->index].history);
}

/* Returns a thread that has the process's memory, or 0. */
static u32 put_rss(struct watcher *watcher, const struct process *process, bool identify)
{
	struct mt_event event = event_about(watcher, process, MT_RSS);
	u32 tid;
	autofree char *status = live_status(process->pid, &tid);

	if (!status)
		return 0;
	if (identify || !*process->user)
		put_identity(&watcher->users, event_about(watcher, process, MT_IDENTITY), process,
			     status, watcher->sink);
	event.arg.rss.anonymous = text_field(status, "RssAnon") << 10;
	event.arg.rss.file = text_field(status, "RssFile") << 10;
	event.arg.rss.shared = text_field(status, "RssShmem") << 10;
	event.arg.rss.swap = text_field(status, "VmSwap") << 10;
	if (process->space == process &&
	    memcmp(&event.arg.rss, &process->rss, sizeof(process->rss)) != 0)
		sink_put(watcher->sink, &event);
	return tid;
}

typedef VEC(struct resident_site) resident_list;

static struct resident_site *entry_for(resident_list *sites, struct map *positions,
				       const struct model *model, const struct block *block)
{
	const struct site_key *key = &model->sites.at[block->site].key;
	u64 position = map_get(positions, block->site);

	if (position)
		return vec_reach(sites, position - 1);
	map_set(positions, block->site, sites->count + 1);
	vec_push(sites, (struct resident_site){ key->tid, key->stack });
	return &sites->at[sites->count - 1];
}

static void add_up_blocks(const struct model *model, const struct process *process,
			  struct page_scan *scan, resident_list *sites)
{
	/* Where most blocks are not known, every page looks sparse. */
	bool knows_all = !model->recording.sample_bytes && !process->has_older_blocks;
	struct map positions = {};

	blocks_for_each(block, &process->blocks) {
		struct page_usage usage = page_scan_block(scan, block->address, block->size);
		double weight = sample_weight(&model->recording, block->size);
		struct resident_site *site;

		if (!usage.resident)
			continue;
		site = entry_for(sites, &positions, model, block);
		site->touched += llround(weight * (double)usage.resident);
		site->idle += llround(weight * (double)usage.idle);
	}
	blocks_for_each(block, &process->blocks) {
		u64 pinned = knows_all ? page_scan_pinned(scan, block->address, block->size) : 0;

		if (pinned)
			entry_for(sites, &positions, model, block)->pinned += pinned;
	}
	map_free(&positions);
}

static bool is_news(const struct model *model, const struct process *process,
		    const resident_list *sites)
{
	u64 old = 0, new = 0;

	vec_for_each(index, &process->sites) {
		const struct site *site = &model->sites.at[*index];

		if (site->touched)
			old += mt_hash(
				mt_hash((u64)site->key.tid << 32 | site->key.stack, site->touched),
				site->idle ^ site->pinned << 20);
	}
	vec_for_each(site, sites)
		new += mt_hash(mt_hash((u64)site->tid << 32 | site->stack, site->touched),
			       site->idle ^ site->pinned << 20);
	return old != new || !process->was_scanned;
}

static void put_sites(struct watcher *watcher, const struct process *process,
		      const resident_list *sites)
{
	struct mt_event event = event_about(watcher, process, MT_RESIDENT);
	size_t count, done = 0;

	do {
		count = min(sites->count - done, SITES_PER_RECORD);
		event.arg.resident.continued = done > 0;
		event.text[0] = (struct mt_text){ count ? sites->at + done : NULL,
						  count * sizeof(*sites->at) };
		sink_put(watcher->sink, &event);
		done += count;
	} while (done < sites->count);
}

/* A page's use is dated to the scan that finds it, which may be long after. */
static void tell_of_gap(struct watcher *watcher)
{
	u64 limit = watcher->tools.idle_time;

	if (!limit || !watcher->scan_began || watcher->told_of_gap ||
	    monotonic_time() - watcher->scan_began <= limit)
		return;
	watcher->told_of_gap = true;
	put_notice(watcher->sink, *watcher->now, false,
		   "idle bytes may be too low: pages could not be read as often as --idle needs");
}

static void scan_process(struct watcher *watcher, const struct process *process, u32 tid)
{
	struct mt_event parts = event_about(watcher, process, MT_BREAKDOWN);
	resident_list sites = {};
	struct page_scan scan;
	u64 touched = 0;

	if (!page_scan_begin(&scan, &watcher->tools, &watcher->watched.at[process->index].history,
			     tid))
		return;
	tell_of_gap(watcher);
	if (watcher->knows_blocks)
		add_up_blocks(watcher->model, process, &scan, &sites);
	vec_for_each(site, &sites)
		touched += site->touched;
	break_down_rss(&scan, process, parts.arg.parts);
	if (watcher->model->recording.sample_bytes)
		scale_live_heap(parts.arg.parts, touched);
	if (!watcher->knows_blocks)
		parts.arg.parts[MT_PART_TRIMMABLE] = 0;
	page_scan_end(&scan);
	if (scan.heap_grew && watcher->tools.idle_method == IDLE_SOFT_DIRTY &&
	    process->parts_time && !watcher->told_of_growth) {
		watcher->told_of_growth = true;
		put_notice(
			watcher->sink, *watcher->now, false,
			"idle bytes may be too low: when the heap's mapping grows, this kernel marks all of it as written");
	}
	if (!scan.failed && watcher->knows_blocks && is_news(watcher->model, process, &sites))
		put_sites(watcher, process, &sites);
	if (!scan.failed)
		sink_put(watcher->sink, &parts);
	vec_free(&sites);
}

static void look_at(struct watcher *watcher, const struct process *process, bool closely)
{
	u32 tid = put_rss(watcher, process, closely);

	watcher_put_totals(watcher, process);
	watcher->saw_none_alive &= !tid;
	if (tid && closely && watcher->scans && process->space == process)
		scan_process(watcher, process, tid);
}

static void look_at_all(struct watcher *watcher, bool scan_pages)
{
	watcher->saw_none_alive = true;
	map_for_each(entry, &watcher->model->running)
		look_at(watcher, entry->pointer, scan_pages);
	if (scan_pages)
		put_groups(watcher->model, watcher->sink, *watcher->now);
}

void watcher_look(struct watcher *watcher, struct process *process)
{
	if (process)
		look_at(watcher, process, true);
	else
		look_at_all(watcher, true);
}

void watcher_witness(struct watcher *watcher)
{
	look_at_all(watcher, false);
	put_groups(watcher->model, watcher->sink, *watcher->now);
}

void watcher_compact_model(struct watcher *watcher)
{
	__typeof__(watcher->watched) old = watcher->watched;
	struct map by_pid = {};

	map_for_each(entry, &watcher->model->running)
		map_set(&by_pid, entry->key, ((struct process *)entry->pointer)->index + 1ULL);
	model_compact(watcher->model);
	watcher->watched = (__typeof__(old)){};
	map_for_each(entry, &by_pid)
		if (entry->value <= old.count)
			*vec_reach(&watcher->watched,
				   model_process(watcher->model, entry->key)->index) =
				old.at[entry->value - 1];
	map_free(&by_pid);
	vec_free(&old);
}

/* One slow scan may be chance, and must not cost twenty times as long without any. */
static void plan_next_scan(struct watcher *watcher, u64 began, u64 took)
{
	u64 interval = SCAN_INTERVAL;

	if (watcher->tools.idle_time)
		interval = min(interval, watcher->tools.idle_time / 4);
	watcher->scan_due = began + max(interval, DUTY * min(took, watcher->scan_took));
	watcher->scan_began = began;
	watcher->scan_took = took;
}

void watcher_tick(struct watcher *watcher)
{
	u64 took, start = monotonic_time();
	bool scan_pages = start >= watcher->scan_due;

	if (start < watcher->rss_due && !scan_pages)
		return;
	look_at_all(watcher, scan_pages);
	took = monotonic_time() - start;
	if (scan_pages)
		plan_next_scan(watcher, start, took);
	else
		watcher->rss_due = start + max(watcher->rss_interval, DUTY * took);
}
