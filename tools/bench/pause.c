// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: pause THREADS MICROSECONDS
 *
 * The threads allocate, and all but one sleep so long between calls. For each line of input, this
 * prints the longest time since the last, in nanoseconds, for which none of them has run.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NANOSECONDS_PER_SECOND 1000000000L

static atomic_long last_step, longest_gap;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

/* A thread that was preempted since it read the last step finds that it has changed. */
static void take_step(void)
{
	long last = last_step, time = now();

	if (atomic_compare_exchange_strong(&last_step, &last, time) && time - last > longest_gap)
		longest_gap = time - last;
}

static void *run(void *microseconds)
{
	for (;;) {
		void *volatile block = malloc(1);

		free(block);
		take_step();
		if (microseconds)
			usleep((long)microseconds);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 3)
		return 2;
	last_step = now();
	for (long i = 1; i < strtol(argv[1], NULL, 10); i++)
		pthread_create(&thread, NULL, run,
			       i > 1 ? (void *)strtol(argv[2], NULL, 10) : NULL);
	while (getchar() != EOF) {
		printf("%ld\n", atomic_exchange(&longest_gap, 0));
		fflush(stdout);
	}
	return 0;
}
