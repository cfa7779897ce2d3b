// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: churn THREADS PAIRS
 *
 * Each thread allocates and frees PAIRS blocks, with a mapping now and then.
 * With 0, they go on until the file "stop" exists. Prints the longest stall.
 */
#include "ledger.h"

#include <sys/mman.h>
#include <time.h>

static long pairs;
static _Atomic long done, longest_stall;

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static SITE void site_churn(long i)
{
	volatile long *block = use(malloc(64));

	*block = i;
	CHECK(*block == i);
	free((void *)block);
}

static void *run(void *unused)
{
	long i, stall, last = milliseconds();

	for (i = 0; pairs ? i < pairs : i % 64 || access("stop", F_OK); i++) {
		site_churn(i);
		if (i % 64)
			continue;
		if (!pairs)
			CHECK(!munmap(
				mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
				4096));
		stall = milliseconds() - last;
		last += stall;
		if (stall > longest_stall)
			longest_stall = stall;
	}
	done += i;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[64];
	long count;

	CHECK(argc == 3);
	count = strtol(argv[1], NULL, 10);
	pairs = strtol(argv[2], NULL, 10);
	if (getenv("MEET"))
		meet("ready", "go");
	for (int i = 1; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, run, NULL));
	run(NULL);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	expect("site_churn", "alloc_objects", done);
	expect("site_churn", "inuse_objects", 0);
	dprintf(1, "longest stall %ld ms\n", longest_stall);
	_exit(0);
}
