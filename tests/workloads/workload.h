/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the workloads share, apart from the ledger. It is both C and C++. */
#ifndef TESTS_WORKLOADS_WORKLOAD_H
#define TESTS_WORKLOADS_WORKLOAD_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KIB (1L << 10)
#define MIB (1L << 20)
#define GIB (1L << 30)
#define PAGE ((long)getpagesize())
#define MAX_THREADS 64
#define EXIT_CHECK_FAILED 99

#define COUNT_OF(array) ((long)(sizeof(array) / sizeof((array)[0])))

/* A function that keeps its name, its frame and its calls. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define CHECK(condition)                                                                  \
	do {                                                                              \
		if (!(condition)) {                                                       \
			dprintf(STDERR_FILENO, "%s:%d: failed: %s\n", __FILE__, __LINE__, \
				#condition);                                              \
			_exit(EXIT_CHECK_FAILED);                                         \
		}                                                                         \
	} while (0)

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* These are macros so that the caller is the innermost frame of the mapping's stack. */
#define PRIVATE_MAPPING(size, protection) \
	mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
#define SHARED_MAPPING(size) mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)

/* Keeps the compiler from removing a call, or from making it a jump. */
static inline void *use(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

/* Makes the bytes resident. */
static inline void *touch(void *bytes, long size)
{
	return use(memset(bytes, 1, size));
}

static inline long parse_number(const char *text)
{
	return strtol(text, NULL, 10);
}

/* The debug kernel is slow, so its tests ask for less. */
static inline long scaled(long count)
{
	const char *divisor = getenv("MEMTRACE_SHRINK");

	return divisor ? count / parse_number(divisor) + 1 : count;
}

static inline int file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}

/* A link takes one call to make, and no descriptor. */
static inline void create_file(const char *path)
{
	CHECK(symlink(".", path) == 0);
}

static inline void sleep_ms(long milliseconds)
{
	usleep(milliseconds * 1000);
}

/* Create the file @reached for the test to see, and wait until it creates @answer. */
static inline void rendezvous(const char *reached, const char *answer)
{
	create_file(reached);
	while (!file_exists(answer))
		sleep_ms(10);
}

/* Run @function in @count threads at once, and wait for them. */
static inline void run_threads(int count, void *(*function)(void *), void *argument)
{
	pthread_t threads[MAX_THREADS];

	CHECK(count <= MAX_THREADS);
	for (int i = 0; i < count; i++)
		CHECK(pthread_create(&threads[i], NULL, function, argument) == 0);
	for (int i = 0; i < count; i++)
		CHECK(pthread_join(threads[i], NULL) == 0);
}

#endif
