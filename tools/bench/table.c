// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * table COUNT SIZE [SECONDS]: a hash table of COUNT blocks, with a pointer to each in random order.
 * One block in a hundred is lost. With SECONDS it asks its parent for a snapshot, goes on writing
 * to them, prints its longest stall, and is killed, so that no later scan replaces that one.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LOAD_FACTOR 2
#define LOST_ONE_IN 100
#define WRITES_PER_NAP 10

struct entry {
	struct entry *next;
	long hits;
};

static struct entry **volatile table;

static double seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void serve(long nr_buckets, double duration)
{
	double began = seconds(), last = began, longest = 0;

	kill(getppid(), SIGUSR1);
	while (last < began + duration) {
		for (int i = 0; i < WRITES_PER_NAP; i++) {
			struct entry *entry = table[random() % nr_buckets];

			if (entry)
				entry->hits++;
		}
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
		if (seconds() - last > longest)
			longest = seconds() - last;
		last = seconds();
	}
	printf("%f\n", longest);
	fflush(stdout);
	raise(SIGKILL);
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0, nr_buckets = count / LOAD_FACTOR + 1;
	size_t size = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;

	if (size < sizeof(struct entry))
		return EXIT_FAILURE;
	table = calloc(nr_buckets, sizeof(struct entry *));
	for (long i = 0; i < count; i++) {
		struct entry *volatile entry = memset(malloc(size), 'x', size);
		struct entry **bucket = &table[random() % nr_buckets];

		entry->next = *bucket;
		if (i % LOST_ONE_IN)
			*bucket = entry;
	}
	if (argc > 3)
		serve(nr_buckets, strtod(argv[3], NULL));
	return 0;
}
