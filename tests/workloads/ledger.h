/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A workload's own account of what each of its functions did, in the terms of
 * pprof's sample types. It prints lines of "expect FUNCTION TYPE VALUE".
 */
#ifndef TESTS_WORKLOADS_LEDGER_H
#define TESTS_WORKLOADS_LEDGER_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A function that keeps its name, its frame and its calls. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

#define CHECK(condition)                                                                   \
	do {                                                                               \
		if (!(condition)) {                                                        \
			dprintf(2, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
			_exit(99);                                                         \
		}                                                                          \
	} while (0)

enum {
	ALLOC_OBJECTS,
	ALLOC_SPACE,
	INUSE_OBJECTS,
	INUSE_SPACE,
	PEAK_SPACE,
	MMAP_SPACE,
	MAPPED_SPACE,
	NR_COLUMNS
};

static struct account {
	const char *function;
	long columns[NR_COLUMNS];
} ledger[64];
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int ledger_has_peak;

/* Keeps the compiler from removing a call, or from making it a jump. */
static inline void *use(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

static inline void book(const char *function, int column, long amount)
{
	struct account *account = ledger;

	pthread_mutex_lock(&ledger_lock);
	while (account->function && strcmp(account->function, function) != 0)
		account++;
	account->function = function;
	account->columns[column] += amount;
	pthread_mutex_unlock(&ledger_lock);
}

static inline void *book_block(const char *function, void *block, long size)
{
	CHECK(block);
	book(function, ALLOC_OBJECTS, 1);
	book(function, ALLOC_SPACE, size);
	book(function, INUSE_OBJECTS, 1);
	book(function, INUSE_SPACE, size);
	return use(block);
}

static inline void book_release(const char *function, long size)
{
	book(function, INUSE_OBJECTS, -1);
	book(function, INUSE_SPACE, -size);
}

#define GOT(block, size) book_block(__func__, use(block), size)
#define GAVE(size) book_release(__func__, size)

/* Call this when the heap is at its highest. */
static inline void book_peak(void)
{
	for (struct account *account = ledger; account->function; account++)
		account->columns[PEAK_SPACE] = account->columns[INUSE_SPACE];
	ledger_has_peak = 1;
}

/* Without stdio's buffer, which is an allocation. */
static inline void expect(const char *function, const char *type, long value)
{
	char line[200];
	int size = snprintf(line, sizeof(line), "expect %s %s %ld\n", function, type, value);

	CHECK(write(1, line, size) == size);
}

static inline void print_ledger(void)
{
	static const char *const types[] = { "alloc_objects", "alloc_space", "inuse_objects",
					     "inuse_space",   "peak_space",  "mmap_space",
					     "mapped_space" };

	for (struct account *account = ledger; account->function; account++)
		for (int i = 0; i < NR_COLUMNS; i++)
			if (i != PEAK_SPACE || ledger_has_peak)
				expect(account->function, types[i], account->columns[i]);
}

/* The debug kernel is slow, so its tests ask for less. */
static inline long scaled(long count)
{
	const char *divisor = getenv("MEMTRACE_SHRINK");

	return divisor ? count / strtol(divisor, NULL, 10) + 1 : count;
}

/* Tell the test that this point is reached, and wait until it answers. */
static inline void meet(const char *reached, const char *answer)
{
	CHECK(symlink(".", reached) == 0);
	while (access(answer, F_OK))
		usleep(10000);
}

struct mode {
	const char *name;
	void (*run)(void);
};

/* Run the mode that the first argument names, and print the ledger. */
static inline int run_mode(const struct mode *mode, int argc, char **argv)
{
	CHECK(argc >= 2);
	while (mode->name && strcmp(mode->name, argv[1]) != 0)
		mode++;
	CHECK(mode->name);
	mode->run();
	print_ledger();
	return 0;
}

#endif
