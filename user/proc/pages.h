/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pages of a process are resident, and which of those have lain idle. */
#ifndef PROC_PAGES_H
#define PROC_PAGES_H

#include "base/map.h"

enum idle_method { IDLE_OFF, IDLE_BITMAP, IDLE_SOFT_DIRTY };

/* For the whole recording. */
struct page_tools {
	enum idle_method idle_method;
	int idle_bitmap;
	u64 idle_time;
	u64 zero_frame; /* the kernel's page of zeros, which is mapped but takes no memory */
};

/* With an @idle_time, fails if the kernel has no way to tell. */
int page_tools_open(struct page_tools *tools, u64 idle_time);

/* For one address space. Zeroed is empty. */
struct page_history {
	struct map chunks;
};

void page_history_free(struct page_history *history);

struct page_scan {
	const struct page_tools *tools;
	struct page_history *history;
	struct map chunks;
	struct chunk *recent;
	u64 recent_index;
	struct map idle_words;
	u32 tid;
	int pagemap;
	u64 now;
	bool heap_grew; /* since the soft-dirty bits were cleared, which sets all of them */
	bool failed; /* the address space has gone */
};

struct page_usage {
	u64 resident, idle;
};

/* Bytes on resident, anonymous pages. */
struct page_tally {
	u64 live, rest;
	u64 empty; /* of the rest, on pages with no live byte */
};

bool page_scan_begin(struct page_scan *scan, const struct page_tools *tools,
		     struct page_history *history, u32 tid);
/* Mark a block as live, and tell how many of its bytes lie on such pages. */
struct page_usage page_scan_block(struct page_scan *scan, u64 start, u64 size);
/*
 * These two need all blocks to have been marked. A block that is smaller than a
 * page pins its share of the free bytes on each sparse page that it lies on.
 */
u64 page_scan_pinned(struct page_scan *scan, u64 start, u64 size);
struct page_tally page_scan_tally(struct page_scan *scan, u64 start, u64 end);
void page_scan_end(struct page_scan *scan);

#endif
