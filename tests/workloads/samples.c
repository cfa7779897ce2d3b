// SPDX-License-Identifier: GPL-2.0-or-later
/* One function that spins and one that touches pages. Prints what they used. */
#include "ledger.h"

#include <sys/mman.h>
#include <time.h>

#define PAGES 20000

static SITE void busy_loop(void)
{
	while (clock() < CLOCKS_PER_SEC * 2)
		for (int i = 0; i < 3000000; i++)
			use(NULL);
}

static SITE void touch_pages(volatile char *area)
{
	for (long page = 0; page < PAGES; page++)
		area[page * 4096] = 1;
}

int main(void)
{
	char *area = mmap(NULL, PAGES * 4096L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	long start = clock();

	CHECK(area != MAP_FAILED);
	madvise(area, PAGES * 4096L, MADV_NOHUGEPAGE);
	busy_loop();
	expect("busy_loop", "cpu", (clock() - start) * (1000000000 / CLOCKS_PER_SEC));
	touch_pages(area);
	expect("touch_pages", "page_faults", PAGES);
	printf("area %p %p\n", area, area + PAGES * 4096L);
	return 0;
}
