// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: pairs malloc|mmap COUNT [THREADS]: print the nanoseconds that a pair of calls takes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define DEPTH 12

static long count;
static int maps;

static __attribute__((noinline)) void descend(int depth, long i)
{
	void *volatile block;

	if (depth > 1) {
		descend(depth - 1, i);
	} else if (maps) {
		munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	} else {
		block = malloc(16 + i % 8 * 16);
		free(block);
	}
	__asm__ volatile("");
}

static void *run(void *rounds)
{
	for (long i = 0; i < (long)rounds; i++)
		descend(DEPTH, i);
	return NULL;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv)
{
	long nr_threads = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
	pthread_t threads[64];
	double start;

	if (argc < 3 || nr_threads > 64)
		return 2;
	maps = !strcmp(argv[1], "mmap");
	count = strtol(argv[2], NULL, 10);
	/* Long enough for a tracer to have read this program's symbols. */
	run((void *)100);
	nanosleep(&(struct timespec){ .tv_nsec = 500000000 }, NULL);

	start = now();
	for (int i = 1; i < nr_threads; i++)
		pthread_create(&threads[i], NULL, run, (void *)count);
	run((void *)count);
	for (int i = 1; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	printf("pair %.1f\n", (now() - start) / (double)count);
	return 0;
}
