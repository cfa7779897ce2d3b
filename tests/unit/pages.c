// SPDX-License-Identifier: GPL-2.0-or-later
/* Resident bytes at each size of page, from a file in the form of /proc/PID/pagemap. */
#include "proc/pages.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

/* The pages lie across the end of a chunk. */
#define FIRST_PAGE (3 * CHUNK_PAGES - 2)
#define RESIDENT (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE)
#define SMALL_BYTES 64

TEST_EACH(blocks_take_their_share_of_each_page, NR_PAGE_SIZES)
{
	const u64 entries[] = { RESIDENT, RESIDENT, 0, PAGEMAP_SWAPPED, RESIDENT, RESIDENT };
	const u64 page = 1 << page_shifts[run], start = FIRST_PAGE * page;
	struct page_history history = {};
	struct page_scan scan = { &(struct page_tools){}, &history };
	struct page_usage large;
	struct page_tally tally;

	page_shift = page_shifts[run];
	scan.pagemap = memfd_create("pagemap", 0);
	expect(pwrite(scan.pagemap, entries, sizeof(entries), FIRST_PAGE * sizeof(u64)) > 0);

	large = page_scan_block(&scan, start + page / 2, 3 * page);
	expect_equal(large.resident, page / 2 + page);
	expect_equal(large.swapped, page / 2);
	expect_equal(page_scan_block(&scan, start + 4 * page, SMALL_BYTES).resident, SMALL_BYTES);
	expect_equal(page_scan_pinned(&scan, start + 4 * page, SMALL_BYTES), page - SMALL_BYTES);

	tally = page_scan_tally(&scan, start, start + ARRAY_SIZE(entries) * page);
	expect_equal(tally.live.resident, large.resident + SMALL_BYTES);
	expect_equal(tally.live.resident + tally.rest.resident, 4 * page);
	expect_equal(tally.empty, page);
	page_scan_end(&scan);
	page_history_free(&history);
}
