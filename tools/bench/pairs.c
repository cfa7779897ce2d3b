// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: pairs malloc|mmap COUNT [THREADS]: print the nanoseconds that a pair of calls takes. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define DEPTH 12 /* of the stack at each call */
#define MAX_THREADS 64
#define PAGE_BYTES 4096
/* Blocks take these sizes in turn: 16, 32 and so on. */
#define SIZE_STEP 16
#define NR_SIZES 8
/* Enough for a tracer to have read this program's symbols before the clock starts. */
#define WARM_UP_ROUNDS 100
#define WARM_UP_NANOSECONDS 500000000

static bool uses_mmap;

static __attribute__((noinline)) void descend(int depth, long round)
{
	void *volatile block;

	if (depth > 1) {
		descend(depth - 1, round);
	} else if (uses_mmap) {
		block = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		munmap(block, PAGE_BYTES);
	} else {
		block = malloc(SIZE_STEP + round % NR_SIZES * SIZE_STEP);
		free(block);
	}
	/* This keeps the calls above from becoming jumps, which would leave no frame. */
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
	pthread_t threads[MAX_THREADS];
	double start;
	long count;

	if (argc < 3 || nr_threads > MAX_THREADS)
		return 2;
	uses_mmap = !strcmp(argv[1], "mmap");
	count = strtol(argv[2], NULL, 10);
	run((void *)WARM_UP_ROUNDS);
	nanosleep(&(struct timespec){ .tv_nsec = WARM_UP_NANOSECONDS }, NULL);

	start = now();
	for (int i = 1; i < nr_threads; i++)
		pthread_create(&threads[i], NULL, run, (void *)count);
	run((void *)count);
	for (int i = 1; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	printf("pair %.1f\n", (now() - start) / (double)count);
	return 0;
}
