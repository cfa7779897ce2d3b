/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The records of a checkpoint that pack several values into a field or a text.
 *
 * The encoders fill in an event's type, arguments and texts; the texts point into what they were
 * given. Released traces depend on the order of the members that are stored as they lie: add at
 * the end.
 */
#ifndef FORMATS_CHECKPOINT_H
#define FORMATS_CHECKPOINT_H

#include "base/event.h"

#define NR_SAVED_BUCKETS 64

/* Stored as it lies. */
struct saved_histograms {
	double sizes[NR_SAVED_BUCKETS];
	double lifetimes[NR_SAVED_BUCKETS];
};

struct saved_totals {
	u64 peak_heap, peak_time;
	u64 unknown_frees, missed_frees;
	bool has_blocks;
	bool adds; /* to the totals of other traces, in place of overruling */
	struct saved_histograms histograms;
};

void saved_totals_encode(struct mt_event *event, const struct saved_totals *totals);
/* If the record has no histograms, those in @totals stay. */
void saved_totals_decode(const struct mt_event *event, struct saved_totals *totals);

/* Stored as it lies. Counts of blocks are fractional in a sampled trace. */
struct saved_site_totals {
	double allocations, live_objects, objects_at_peak, temporaries;
	u64 allocated, live, at_peak;
	u64 ever_mapped, mapped;
	u64 faults, samples;
	u64 touched, idle, pinned;
	u64 double_frees, invalid_frees;
	u64 unknown_name_releases, wrong_size_releases, missing_item_releases;
	u64 swapped, touched_mapped;
	u64 at_own_peak, touched_at_peak;
	u64 kernel, kernel_at_peak;
	u64 lost, lost_objects;
};

/* Stored as it lies. */
struct saved_site {
	struct saved_site_key key;
	struct saved_site_totals totals;
};

#define SAVED_SITES_PER_RECORD (MAX_TEXT_BYTES / sizeof(struct saved_site))

void saved_sites_encode(struct mt_event *event, const struct saved_site *sites, size_t count);
size_t saved_sites_count(const struct mt_event *event);
struct saved_site_key saved_site_decode_key(const struct mt_event *event, size_t index);
/* A record from an older writer may have fewer totals. Those of a peak then get stand-ins. */
void saved_site_decode_totals(const struct mt_event *event, size_t index,
			      struct saved_site_totals *totals);

struct saved_process {
	u64 started, ended;
	bool has_ended;
	bool was_replaced; /* it ended by an exec */
	u32 status;
	bool oom_killed, oom_ruled_out, has_older_blocks, was_scanned;
	u64 peak_rss, earlier_peak_rss, peak_heap;
	u64 older_frees;
	u64 count;
	struct mt_text path;
};

void saved_process_encode(struct mt_event *event, const struct saved_process *process);
struct saved_process saved_process_decode(const struct mt_event *event);

/* For one that is_timeline_record(), given the last ids defined. Returns what is wrong, or NULL. */
const char *check_timeline_record(const struct mt_event *event, u32 last_stack, u32 last_pool);

#endif
