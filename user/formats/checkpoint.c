// SPDX-License-Identifier: GPL-2.0-or-later
#include "formats/checkpoint.h"

/* Values of saved_process.state. */
enum { STATE_RUNNING, STATE_EXITED, STATE_REPLACED };

/* Bits of saved_process.flags. */
#define FLAG_OOM_KILLED (1U << 0)
#define FLAG_OLDER_BLOCKS (1U << 1)
#define FLAG_SCANNED (1U << 2)
#define FLAG_OOM_RULED_OUT (1U << 3)

/* A count that is NaN, negative or impossibly large would spoil every sum that it is added to. */
static void sanitize_count(double *count)
{
	bool is_possible = *count >= 0 && *count < (double)MAX_TIME;

	if (!is_possible)
		*count = 0;
}

void saved_totals_encode(struct mt_event *event, const struct saved_totals *totals)
{
	*event = (struct mt_event){ .type = MT_SAVED_TOTALS };
	event->arg.saved_totals.peak_heap = totals->peak_heap;
	event->arg.saved_totals.peak_time = totals->peak_time;
	event->arg.saved_totals.unknown_frees = totals->unknown_frees;
	event->arg.saved_totals.missed_frees = totals->missed_frees;
	event->arg.saved_totals.has_blocks = totals->has_blocks;
	event->text[MT_TEXT_SAVED_HISTOGRAMS].data = &totals->histograms;
	event->text[MT_TEXT_SAVED_HISTOGRAMS].size = sizeof(totals->histograms);
}

void saved_totals_decode(const struct mt_event *event, struct saved_totals *totals)
{
	struct mt_text histograms = event->text[MT_TEXT_SAVED_HISTOGRAMS];
	unsigned int i;

	totals->peak_heap = event->arg.saved_totals.peak_heap;
	totals->peak_time = event->arg.saved_totals.peak_time;
	totals->unknown_frees = event->arg.saved_totals.unknown_frees;
	totals->missed_frees = event->arg.saved_totals.missed_frees;
	totals->has_blocks = event->arg.saved_totals.has_blocks;
	totals->adds = event->arg.saved_totals.adds;
	if (histograms.size >= sizeof(totals->histograms))
		memcpy(&totals->histograms, histograms.data, sizeof(totals->histograms));
	for (i = 0; i < NR_SAVED_BUCKETS; i++) {
		sanitize_count(&totals->histograms.sizes[i]);
		sanitize_count(&totals->histograms.lifetimes[i]);
	}
}

void saved_sites_encode(struct mt_event *event, const struct saved_site *sites, size_t count)
{
	*event = (struct mt_event){ .type = MT_SAVED_SITES };
	event->arg.saved_sites.words_each = sizeof(*sites) / sizeof(u64);
	event->text[MT_TEXT_SITES].data = sites;
	event->text[MT_TEXT_SITES].size = count * sizeof(*sites);
}

/* trace_read() has checked that this is at least a key, and at most the whole text. */
static size_t stored_site_size(const struct mt_event *event)
{
	return event->arg.saved_sites.words_each * sizeof(u64);
}

static const u8 *stored_site(const struct mt_event *event, size_t index)
{
	const u8 *sites = event->text[MT_TEXT_SITES].data;

	return sites + index * stored_site_size(event);
}

size_t saved_sites_count(const struct mt_event *event)
{
	return event->text[MT_TEXT_SITES].size / stored_site_size(event);
}

struct saved_site_key saved_site_decode_key(const struct mt_event *event, size_t index)
{
	struct saved_site_key key;

	memcpy(&key, stored_site(event, index), sizeof(key));
	return key;
}

void saved_site_decode_totals(const struct mt_event *event, size_t index,
			      struct saved_site_totals *totals)
{
	size_t offset = offsetof(struct saved_site, totals);
	size_t size = min(stored_site_size(event) - offset, sizeof(*totals));

	memcpy(totals, stored_site(event, index) + offset, size);
	if (size < offsetof(struct saved_site_totals, kernel)) {
		totals->at_own_peak = totals->at_peak;
		totals->touched_at_peak = totals->touched + totals->touched_mapped;
	}
	sanitize_count(&totals->allocations);
	sanitize_count(&totals->live_objects);
	sanitize_count(&totals->objects_at_peak);
	sanitize_count(&totals->temporaries);
}

static u64 process_state(const struct saved_process *process)
{
	if (!process->has_ended)
		return STATE_RUNNING;
	return process->was_replaced ? STATE_REPLACED : STATE_EXITED;
}

static u64 process_flags(const struct saved_process *process)
{
	u64 flags = 0;

	if (process->oom_killed)
		flags |= FLAG_OOM_KILLED;
	if (process->oom_ruled_out)
		flags |= FLAG_OOM_RULED_OUT;
	if (process->has_older_blocks)
		flags |= FLAG_OLDER_BLOCKS;
	if (process->was_scanned)
		flags |= FLAG_SCANNED;
	return flags;
}

void saved_process_encode(struct mt_event *event, const struct saved_process *process)
{
	*event = (struct mt_event){ .type = MT_SAVED_PROCESS };
	event->arg.saved_process.started = process->started;
	event->arg.saved_process.ended = process->ended;
	event->arg.saved_process.state = process_state(process);
	event->arg.saved_process.status = process->status;
	event->arg.saved_process.flags = process_flags(process);
	event->arg.saved_process.peak_rss = process->peak_rss;
	event->arg.saved_process.earlier_peak_rss = process->earlier_peak_rss;
	event->arg.saved_process.peak_heap = process->peak_heap;
	event->arg.saved_process.older_frees = process->older_frees;
	event->arg.saved_process.count = process->count;
	event->text[MT_TEXT_SAVED_PATH] = process->path;
}

struct saved_process saved_process_decode(const struct mt_event *event)
{
	u64 state = event->arg.saved_process.state;
	u64 flags = event->arg.saved_process.flags;

	return (struct saved_process){
		.started = event->arg.saved_process.started,
		.ended = event->arg.saved_process.ended,
		.has_ended = state != STATE_RUNNING,
		.was_replaced = state == STATE_REPLACED,
		.status = event->arg.saved_process.status,
		.oom_killed = flags & FLAG_OOM_KILLED,
		.oom_ruled_out = flags & FLAG_OOM_RULED_OUT,
		.has_older_blocks = flags & FLAG_OLDER_BLOCKS,
		.was_scanned = flags & FLAG_SCANNED,
		.peak_rss = event->arg.saved_process.peak_rss,
		.earlier_peak_rss = event->arg.saved_process.earlier_peak_rss,
		.peak_heap = event->arg.saved_process.peak_heap,
		.older_frees = event->arg.saved_process.older_frees,
		.count = event->arg.saved_process.count,
		.path = event->text[MT_TEXT_SAVED_PATH],
	};
}

const char *check_timeline_record(const struct mt_event *event, u32 last_stack, u32 last_pool)
{
	const struct site_change *changes;
	size_t i;

	if (event->type == MT_SAVED_PEAKS && event->arg.saved_peaks.stack > last_stack)
		return "a saved peak names an undefined stack";
	if (event->type != MT_LEVELS)
		return NULL;
	changes = event->text[MT_TEXT_SITES].data;
	for (i = 0; i < event->text[MT_TEXT_SITES].size / sizeof(*changes); i++)
		if (changes[i].stack > last_stack || changes[i].pool > last_pool)
			return "a level names an undefined stack or pool";
	return NULL;
}
