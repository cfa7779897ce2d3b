/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A workload's own account of what each of its functions did, in the terms of
 * pprof's sample types. It prints lines of "expect FUNCTION TYPE VALUE", and
 * of "fact NAME VALUE" for whatever else a test needs to know.
 */
#ifndef TESTS_WORKLOADS_LEDGER_H
#define TESTS_WORKLOADS_LEDGER_H

#include "workload.h"

#include <stdarg.h>

#define MAX_ACCOUNTS 64
#define MAX_LINE_BYTES 200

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

/* The first account without a function ends the ledger. */
static struct account {
	const char *function;
	long columns[NR_COLUMNS];
} ledger[MAX_ACCOUNTS + 1];
static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static int ledger_has_peak;

static inline void book(const char *function, int column, long amount)
{
	struct account *account = ledger;

	pthread_mutex_lock(&ledger_lock);
	while (account->function && strcmp(account->function, function) != 0)
		account++;
	CHECK(account < ledger + MAX_ACCOUNTS);
	account->function = function;
	account->columns[column] += amount;
	pthread_mutex_unlock(&ledger_lock);
}

/* An account of zeros asserts that nothing is attributed to @function. */
static inline void book_nothing(const char *function)
{
	book(function, ALLOC_OBJECTS, 0);
}

static inline void book_allocation(const char *function, long size)
{
	book(function, ALLOC_OBJECTS, 1);
	book(function, ALLOC_SPACE, size);
	book(function, INUSE_OBJECTS, 1);
	book(function, INUSE_SPACE, size);
}

static inline void *book_block(const char *function, void *block, long size)
{
	CHECK(block);
	book_allocation(function, size);
	return use(block);
}

static inline void book_release(const char *function, long size)
{
	book(function, INUSE_OBJECTS, -1);
	book(function, INUSE_SPACE, -size);
}

/* These book to the function that they stand in. ALLOCATED() returns the block. */
#define ALLOCATED(block, size) book_block(__func__, use(block), size)
#define FREED(size) book_release(__func__, size)

static inline long ledger_total(int column)
{
	long total = 0;

	for (struct account *account = ledger; account->function; account++)
		total += account->columns[column];
	return total;
}

/* Call this when the heap is at its highest. */
static inline void book_peak(void)
{
	for (struct account *account = ledger; account->function; account++)
		account->columns[PEAK_SPACE] = account->columns[INUSE_SPACE];
	ledger_has_peak = 1;
}

/* printf() and dprintf() allocate a buffer, which the trace would show. */
static inline __attribute__((format(printf, 1, 2))) void print_line(const char *pattern, ...)
{
	char line[MAX_LINE_BYTES];
	va_list arguments;
	int size;

	va_start(arguments, pattern);
	size = vsnprintf(line, sizeof(line), pattern, arguments);
	va_end(arguments);
	CHECK(size < MAX_LINE_BYTES);
	CHECK(write(STDOUT_FILENO, line, size) == size);
}

static inline void expect(const char *function, const char *type, long value)
{
	print_line("expect %s %s %ld\n", function, type, value);
}

static inline void print_fact(const char *name, long value)
{
	print_line("fact %s %ld\n", name, value);
}

static inline void print_ledger(void)
{
	static const char *const types[NR_COLUMNS] = {
		"alloc_objects", "alloc_space", "inuse_objects", "inuse_space",
		"peak_space",	 "mmap_space",	"mapped_space",
	};

	for (struct account *account = ledger; account->function; account++)
		for (int i = 0; i < NR_COLUMNS; i++)
			if (i != PEAK_SPACE || ledger_has_peak)
				expect(account->function, types[i], account->columns[i]);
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
