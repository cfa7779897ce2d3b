// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: churn THREADS PAIRS
 *
 * Each thread allocates and frees PAIRS blocks. With 0, they go on until the
 * file "stop" exists, with a mapping now and then. With RENDEZVOUS set, it
 * first creates "ready" and waits for "go". Prints the longest stall.
 */
#include "ledger.h"

#include <stdbool.h>
#include <time.h>

/* Pairs between two looks at the clock and for "stop". */
#define BATCH 64

static long wanted_pairs;
static _Atomic long total_pairs, longest_stall;

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static SITE void site_churn(long value)
{
	volatile long *block = use(malloc(64));

	*block = value;
	CHECK(*block == value);
	free((void *)block);
}

static bool is_done(long pairs)
{
	if (wanted_pairs)
		return pairs == wanted_pairs;
	return pairs % BATCH == 0 && file_exists("stop");
}

static void measure_stall(long *last)
{
	long now = milliseconds();

	if (now - *last > longest_stall)
		longest_stall = now - *last;
	*last = now;
}

static void *run(void *unused)
{
	long last = milliseconds();
	long pairs;

	for (pairs = 0; !is_done(pairs); pairs++) {
		site_churn(pairs);
		if (pairs % BATCH != 0)
			continue;
		if (!wanted_pairs)
			CHECK(munmap(PRIVATE_MAPPING(PAGE, PROT_READ), PAGE) == 0);
		measure_stall(&last);
	}
	total_pairs += pairs;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count;

	CHECK(argc == 3);
	count = parse_number(argv[1]);
	CHECK(count <= MAX_THREADS);
	wanted_pairs = parse_number(argv[2]);
	if (getenv("RENDEZVOUS"))
		rendezvous("ready", "go");
	for (int i = 1; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, run, NULL) == 0);
	run(NULL);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	expect("site_churn", "alloc_objects", total_pairs);
	expect("site_churn", "inuse_objects", 0);
	print_fact("longest_stall_ms", longest_stall);
	_exit(0);
}
