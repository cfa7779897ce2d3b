/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which pages of a process are resident or in swap, and which have lain idle. */
#ifndef PROC_PAGES_H
#define PROC_PAGES_H

#include "proc/areas.h"

/* The page map is read in chunks, none larger than a huge page. */
#define CHUNK_PAGES 512
#define CHUNK_BYTES (CHUNK_PAGES * PAGE_BYTES)

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE_OR_SHARED (1ULL << 61)
#define PAGEMAP_WRITE_PROTECTED (1ULL << 57) /* by userfaultfd */
#define PAGEMAP_EXCLUSIVE (1ULL << 56)
#define PAGEMAP_SOFT_DIRTY (1ULL << 55)
#define PAGEMAP_FRAME ((1ULL << 55) - 1)

enum idle_method { IDLE_OFF, IDLE_BITMAP, IDLE_SOFT_DIRTY };

/* For the whole recording. */
struct page_tools {
	enum idle_method idle_method;
	int idle_bitmap;
	u64 idle_time;
	u64 zero_frame; /* the kernel's page of zeros, which is mapped but takes no memory */
	bool has_soft_dirty;
};

/* With an @idle_time, fails if the kernel has no way to tell. */
int page_tools_open(struct page_tools *tools, u64 idle_time);

bool clear_soft_dirty(u32 tid);
/* The first page from @start on that is resident or in swap, or @end. Before Linux 6.7, @start. */
u64 skip_untouched_pages(int pagemap, u64 start, u64 end);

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
	bool is_closed; /* the caller sets it once all pages are read; other chunks then have none */
	bool failed; /* the address space has gone */
};

struct page_usage {
	u64 resident, swapped;
	u64 idle; /* of the resident bytes */
};

struct page_bytes {
	u64 resident, swapped;
	u64 shared; /* of the resident bytes, on pages that another process has too */
};

/* Of anonymous pages. */
struct page_tally {
	struct page_bytes live, rest;
	u64 empty; /* of the resident rest, on pages with no live byte */
};

bool page_scan_begin(struct page_scan *scan, const struct page_tools *tools,
		     struct page_history *history, u32 tid);
/* Read all of an area, which tells its pages of zeros from those that take memory. */
void page_scan_area(struct page_scan *scan, const struct area *area);
void page_scan_read(struct page_scan *scan, u64 start, u64 end);
/* Mark a block as live, and tell how many of its bytes lie on such pages. */
struct page_usage page_scan_block(struct page_scan *scan, u64 start, u64 size);
/*
 * These two need all blocks to have been marked. A block that is smaller than a
 * page pins its share of the free bytes on each sparse page that it lies on.
 */
u64 page_scan_pinned(struct page_scan *scan, u64 start, u64 size);
/* It reads nothing, and so leaves out the chunks that nothing else has read. */
struct page_tally page_scan_tally(struct page_scan *scan, u64 start, u64 end);
void page_scan_end(struct page_scan *scan);

#endif
