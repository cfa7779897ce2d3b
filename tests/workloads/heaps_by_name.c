// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory in each of the heaps that Perfetto is given, with names that are awkward to pass on. */
#include "ledger.h"

#include <memtrace/annotate.h>

#define ITEM_BYTES 8L
#define MAPPING_BYTES (10 * PAGE)
/* Longer than the time between a test's dumps. */
#define PAUSE_MS 60

static SITE char *site_block(void)
{
	return ALLOCATED(malloc(MIB), MIB);
}

static SITE void site_mapping(void)
{
	CHECK(use(PRIVATE_MAPPING(MAPPING_BYTES, READ_WRITE)) != MAP_FAILED);
	book(__func__, MMAP_SPACE, MAPPING_BYTES);
	book(__func__, MAPPED_SPACE, MAPPING_BYTES);
}

/* Pool N holds N items. */
static SITE void site_items(char *arena, int nr_names, char **names)
{
	for (int count = 1; count <= nr_names; count++) {
		MEMTRACE_ALLOC(names[count - 1], arena, count, ITEM_BYTES);
		arena += count * ITEM_BYTES;
	}
}

/* The arguments are the names of pools. */
int main(int argc, char **argv)
{
	site_items(site_block(), argc - 1, argv + 1);
	for (long i = 0; i < 2; i++) {
		site_mapping();
		sleep_ms(PAUSE_MS);
	}
	print_ledger();
	return 0;
}
