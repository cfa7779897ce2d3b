// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: loads MODE COUNT
 *
 * COUNT of one thing that a reader has to keep track of. Prints the longest
 * time that one of them took, and the clock at the end. With RENDEZVOUS set,
 * it then creates "ready" and waits for "go".
 */
#include "ledger.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#define REQUEST_DEPTH 20
#define REQUEST_BYTES 100
#define BLOCK_BYTES 16
/* Of the parent, for each of its children. */
#define BLOCKS_PER_CHILD 100
#define BUSY_THREADS 3
#define CACHED_BLOCKS 20000
#define MAX_WORKERS 1000

static long count, longest_stall;
static pid_t workers[MAX_WORKERS];
static int nr_workers;

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void repeat(long times, void (*step)(long number))
{
	long last = microseconds();

	for (long number = 0; number < times; number++) {
		long now;

		step(number);
		now = microseconds();
		if (now - last > longest_stall)
			longest_stall = now - last;
		last = now;
	}
}

static SITE void site_request(int depth)
{
	free(ALLOCATED(malloc(REQUEST_BYTES), REQUEST_BYTES));
	FREED(REQUEST_BYTES);
	if (depth > 1)
		site_request(depth - 1);
	use(NULL);
}

static SITE void site_block(long number __attribute__((unused)))
{
	touch(ALLOCATED(malloc(BLOCK_BYTES), BLOCK_BYTES), BLOCK_BYTES);
}

static void *serve(void *leaks)
{
	site_request(REQUEST_DEPTH);
	if (leaks)
		site_block(0);
	return NULL;
}

static void run_thread(long number)
{
	run_threads(1, serve, &number);
}

static void threads(void)
{
	CHECK(pthread_setname_np(pthread_self(), "requests") == 0);
	repeat(count, run_thread);
}

static SITE void site_child(void)
{
	use(malloc(REQUEST_BYTES));
}

static void run_child(long number __attribute__((unused)))
{
	static void *inherited;
	pid_t child;

	inherited = inherited ?: use(malloc(BLOCK_BYTES));
	child = fork();
	if (!child) {
		site_child();
		free(inherited);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child);
	book_allocation("site_child", REQUEST_BYTES);
}

/* Unlike a fork, this costs the kernel nothing for the parent's memory. */
static void spawn_child(long number __attribute__((unused)))
{
	char *words[] = { "loads", "child", "0", NULL };
	pid_t child;

	CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, environ) == 0);
	CHECK(waitpid(child, NULL, 0) == child);
	book_allocation("site_child", REQUEST_BYTES);
}

static void child(void)
{
	site_child();
	_exit(0);
}

static void forks(void)
{
	repeat(count, run_child);
}

static void processes(void)
{
	repeat(count * BLOCKS_PER_CHILD, site_block);
	repeat(count, spawn_child);
}

/* The nops differ, so that the compiler keeps two calls with two return addresses. */
static SITE void site_digit(long rest)
{
	if (rest <= 1) {
		ALLOCATED(malloc(BLOCK_BYTES), BLOCK_BYTES);
	} else if (rest % 2) {
		site_digit(rest / 2);
		__asm__ volatile("nop");
	} else {
		site_digit(rest / 2);
		__asm__ volatile("nop; nop");
	}
}

static void spell(long number)
{
	site_digit(number + 1);
}

static void stacks(void)
{
	repeat(count, spell);
}

static void blocks(void)
{
	repeat(count, site_block);
}

/* Neighbours differ, so that the kernel cannot merge them. */
static SITE void site_mapping(long number)
{
	char *page = use(PRIVATE_MAPPING(PAGE, number % 2 ? PROT_READ : READ_WRITE));

	CHECK(page != MAP_FAILED);
	if (number % 2 == 0)
		*page = 1;
	book(__func__, MMAP_SPACE, PAGE);
	book(__func__, MAPPED_SPACE, PAGE);
}

static void mappings(void)
{
	repeat(count, site_mapping);
}

/* One byte of each is used, and a guard page keeps it apart from the next. */
static SITE void site_reservation(long number __attribute__((unused)))
{
	char *start = use(
		mmap(NULL, GIB, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

	CHECK(start != MAP_FAILED);
	CHECK(mprotect(start, PAGE, PROT_NONE) == 0);
	start[PAGE] = 1;
	book(__func__, MMAP_SPACE, GIB);
	book(__func__, MAPPED_SPACE, GIB);
}

static void gigabytes(void)
{
	repeat(count, site_reservation);
}

static void *spin(void *unused)
{
	for (;;)
		free(use(malloc(BLOCK_BYTES)));
	return unused;
}

/* Most of a busy worker's time is spent with a ring taken. It is neither continued nor reaped. */
static void halt_worker(int signal_number)
{
	pid_t worker = fork();
	siginfo_t info;

	if (!worker)
		run_threads(BUSY_THREADS, spin, NULL);
	CHECK(nr_workers < MAX_WORKERS);
	workers[nr_workers++] = worker;
	sleep_ms(2);
	CHECK(kill(worker, signal_number) == 0);
	CHECK(waitid(P_PID, worker, &info, WSTOPPED | WEXITED | WNOWAIT) == 0);
	site_block(0);
}

static void stop_worker(long number __attribute__((unused)))
{
	halt_worker(SIGSTOP);
}

static void kill_worker(long number __attribute__((unused)))
{
	halt_worker(SIGKILL);
}

static void stopped(void)
{
	repeat(count, stop_worker);
	for (int i = 0; i < nr_workers; i++)
		kill(workers[i], SIGKILL);
}

static void killed(void)
{
	repeat(count, kill_worker);
}

static SITE void site_cache(long number)
{
	static void *cache[CACHED_BLOCKS];
	void **slot = &cache[number % CACHED_BLOCKS];

	if (*slot)
		FREED(REQUEST_BYTES);
	free(*slot);
	*slot = ALLOCATED(malloc(REQUEST_BYTES), REQUEST_BYTES);
}

static SITE void site_buffer(void)
{
	CHECK(munmap(touch(PRIVATE_MAPPING(MIB, READ_WRITE), PAGE), MIB) == 0);
	book(__func__, MMAP_SPACE, MIB);
}

static void mixed_step(long number)
{
	run_threads(2, serve, NULL);
	for (long i = 0; i < 100; i++)
		site_cache(100 * number + i);
	site_buffer();
	if (number % 10 == 0)
		spawn_child(number);
	if (number % 10 == 5)
		run_child(number);
	sleep_ms(10);
}

/* For COUNT seconds, a service whose live memory is steady. */
static void mixed(void)
{
	long end = microseconds() + count * 1000000;

	for (long number = 0; microseconds() < end; number++) {
		long began = microseconds();

		mixed_step(number);
		if (microseconds() - began > longest_stall)
			longest_stall = microseconds() - began;
	}
}

static void nothing(void)
{
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "threads", threads },
		{ "forks", forks },
		{ "processes", processes },
		{ "child", child },
		{ "stacks", stacks },
		{ "blocks", blocks },
		{ "mappings", mappings },
		{ "gigabytes", gigabytes },
		{ "stopped", stopped },
		{ "killed", killed },
		{ "mixed", mixed },
		{ "nothing", nothing },
		{},
	};

	CHECK(argc == 3);
	count = parse_number(argv[2]);
	run_mode(modes, argc, argv);
	print_fact("longest_stall_us", longest_stall);
	print_fact("clock_us", microseconds());
	if (getenv("RENDEZVOUS"))
		rendezvous("ready", "go");
	return 0;
}
