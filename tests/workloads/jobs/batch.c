// SPDX-License-Identifier: GPL-2.0-or-later
/* Small jobs in C, each with one thing for a report to find. */
#include "../ledger.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#define ROWS 400
#define ROW_BYTES 100000
#define NOTE_BYTES 16
#define TABLE_BYTES (24 << 20)
#define WORKER_BYTES (5 << 20)
#define ODD_WORKER 2

static long amount;
static char table[TABLE_BYTES];

static SITE void *xmalloc(size_t size)
{
	void *block = malloc(size);

	CHECK(block);
	return block;
}

/* The notes between them keep the allocator from giving those back. */
static SITE void load_and_free(long pause)
{
	static void *rows[ROWS];

	for (int i = 0; i < ROWS; i++) {
		rows[i] = touch(xmalloc(ROW_BYTES), ROW_BYTES); /* the rows */
		use(xmalloc(NOTE_BYTES));
		sleep_ms(pause);
	}
	for (int i = 0; i < ROWS; i++)
		free(rows[i]);
}

/* It ends @amount milliseconds after its clean-up. */
static void clean_up(void)
{
	load_and_free(3);
	sleep_ms(amount);
}

static void burst(void)
{
	load_and_free(0);
}

static void go_on(void)
{
	load_and_free(0);
	for (int i = 0; i < 10 * ROWS; i++)
		free(use(xmalloc(NOTE_BYTES)));
}

static void fill_table(void)
{
	touch(table, sizeof(table));
}

static SITE void reserve(void)
{
	use(xmalloc(GIB)); /* the reserve */
	touch(xmalloc(TABLE_BYTES), TABLE_BYTES); /* the used block */
	use(NULL);
}

static void stay_tidy(void)
{
	free(touch(xmalloc(ROW_BYTES), ROW_BYTES)); /* the tidy line */
}

/* Each of @amount brief children leaks one row. */
static void forget(void)
{
	for (long i = 0; i < amount; i++) {
		if (!fork())
			_exit(!use(xmalloc(ROW_BYTES)));
		wait(NULL);
	}
}

static SITE void work(long bytes)
{
	void *share = touch(xmalloc(WORKER_BYTES), WORKER_BYTES); /* the share */

	for (int i = 0; i < ROWS; i++) {
		touch(xmalloc(bytes), bytes); /* the worker's leak */
		sleep_ms(3);
	}
	free(share);
}

/* One of @amount workers leaks twenty times as much as each other. */
static void start_workers(void)
{
	for (long i = 0; i < amount; i++) {
		if (fork())
			continue;
		work(i == ODD_WORKER ? ROW_BYTES / 2 : ROW_BYTES / 40);
		exit(0);
	}
	while (wait(NULL) > 0)
		;
}

static SITE void *grab(size_t size)
{
	return touch(malloc(size), (long)size);
}

static SITE void use_wrapper(void)
{
	grab(TABLE_BYTES); /* the first caller */
	grab(WORKER_BYTES); /* the second caller */
	use(NULL);
}

/* It is killed while it grows, which it does only in the last third of its life. */
static SITE void grow_late(void)
{
	sleep_ms(1600);
	for (int i = 0; i < ROWS / 2; i++) {
		touch(xmalloc(ROW_BYTES), ROW_BYTES); /* the late line */
		sleep_ms(4);
	}
	raise(SIGTERM);
}

/* One mapping goes to and fro between two places, with many between them for a reader to pass. */
static void move_about(void)
{
	long span = 2L * TABLE_BYTES + 2L * ROWS * PAGE;
	char *low = PRIVATE_MAPPING(span, PROT_NONE), *high = low + span - TABLE_BYTES;
	time_t end = time(NULL) + 2;

	for (long i = 0; i < ROWS; i++)
		mprotect(low + TABLE_BYTES + 2 * i * PAGE, PAGE, PROT_READ);
	mprotect(low, TABLE_BYTES, READ_WRITE);
	touch(low, TABLE_BYTES);
	while (time(NULL) <= end) {
		CHECK(mremap(low, TABLE_BYTES, TABLE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, high) ==
		      high);
		CHECK(mremap(high, TABLE_BYTES, TABLE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, low) ==
		      low);
	}
}

static SITE void ask_too_much(void)
{
	CHECK(!use(malloc((size_t)1 << 56))); /* the refused line */
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "clean_up", clean_up },
		{ "burst", burst },
		{ "go_on", go_on },
		{ "table", fill_table },
		{ "reserve", reserve },
		{ "tidy", stay_tidy },
		{ "workers", start_workers },
		{ "refused", ask_too_much },
		{ "forget", forget },
		{ "wrapper", use_wrapper },
		{ "late", grow_late },
		{ "moves", move_about },
		{},
	};

	amount = argc > 2 ? parse_number(argv[2]) : 0;
	return run_mode(modes, argc, argv);
}
