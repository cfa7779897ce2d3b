// SPDX-License-Identifier: GPL-2.0-or-later
/* One function that spins and one that touches pages. Prints what they used. */
#include "ledger.h"

#include <time.h>

#define NR_PAGES 20000
#define AREA_BYTES (NR_PAGES * PAGE)
#define BUSY_SECONDS 2
#define NANOSECONDS_PER_CLOCK (1000000000 / CLOCKS_PER_SEC)

static SITE void busy_loop(void)
{
	while (clock() < BUSY_SECONDS * CLOCKS_PER_SEC)
		for (int i = 0; i < 3000000; i++)
			use(NULL);
}

static SITE void touch_pages(volatile char *area)
{
	for (long page = 0; page < NR_PAGES; page++)
		area[page * PAGE] = 1;
}

int main(void)
{
	char *area = PRIVATE_MAPPING(AREA_BYTES, READ_WRITE);
	long start = clock();

	CHECK(area != MAP_FAILED);
	madvise(area, AREA_BYTES, MADV_NOHUGEPAGE);
	busy_loop();
	expect("busy_loop", "cpu", (clock() - start) * NANOSECONDS_PER_CLOCK);
	touch_pages(area);
	expect("touch_pages", "page_faults", NR_PAGES);
	print_fact("area_start", (long)area);
	print_fact("area_end", (long)area + AREA_BYTES);
	return 0;
}
