// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: durable THREADS
 *
 * A program to attach to again and again, which checks all that it can of itself until the file
 * "stop" exists. Threads fill and resize blocks, signals fly, and other threads wait in each kind
 * of system call. It creates "ready" once all that is going on.
 */
#include "ledger.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>

#define NR_BLOCKS 64
#define LARGE_BYTES (200 * KIB)
#define SIGNAL_GAP_MICROSECONDS 100
#define MOST_PENDING_SIGNALS 32
#define HANDLER_SPINS 2000
#define SLEEP_NANOSECONDS 30000000L
#define STACK_BYTES MIB
/* MADV_GUARD_INSTALL, from Linux 6.13. */
#define INSTALL_GUARD 102
#define ALTERNATE_STACK_BYTES (64 * KIB)

static pthread_t workers[MAX_THREADS];
static long nr_workers;
static atomic_bool stops_sending, stops;
static atomic_long nr_sent, nr_received, nr_rounds, nr_interrupted, nr_wakes;
static int ending[2]; /* a pipe, closed at the end */

static void dawdle(int number __attribute__((unused)))
{
	for (volatile int i = 0; i < HANDLER_SPINS; i++)
		continue;
	nr_received++;
}

static void note_wake(int number __attribute__((unused)))
{
	nr_wakes++;
}

struct block {
	unsigned char *bytes;
	long size;
};

static void check_block(const struct block *block)
{
	CHECK(!block->size || (block->bytes[0] == (unsigned char)block->size &&
			       block->bytes[block->size - 1] == (unsigned char)block->size));
}

static SITE void site_turn_over(struct block *block, unsigned int *seed)
{
	int choice = rand_r(seed);
	long size = choice % 4096 ? 1 + choice % 700 : LARGE_BYTES;

	check_block(block);
	if (choice & 1 << 12) {
		block->bytes = use(realloc(block->bytes, size));
		CHECK(!block->size || block->bytes[0] == (unsigned char)block->size);
	} else {
		free(block->bytes);
		block->bytes = use(choice & 1 << 13 ? malloc(size) : calloc(1, size));
		CHECK(choice & 1 << 13 || !block->bytes[size - 1]);
	}
	block->size = size;
	block->bytes[0] = size;
	block->bytes[size - 1] = size;
}

/* Every other one takes its signals on another stack. */
static void *work(void *number)
{
	stack_t stack = { PRIVATE_MAPPING(ALTERNATE_STACK_BYTES, READ_WRITE), 0,
			  ALTERNATE_STACK_BYTES };
	struct block blocks[NR_BLOCKS] = {};
	unsigned int seed = (long)number;
	sigset_t mask;
	long rounds;

	if ((long)number % 2)
		CHECK(!sigaltstack(&stack, NULL));
	for (rounds = 0; !stops; rounds++) {
		errno = EDOM;
		site_turn_over(&blocks[rounds % NR_BLOCKS], &seed);
		CHECK(errno == EDOM);
	}
	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGRTMIN));
	nr_rounds += rounds;
	return NULL;
}

/* Real-time signals are queued, so each must arrive exactly once. */
static void *send_signals(void *unused)
{
	while (!stops_sending) {
		if (nr_sent - nr_received < MOST_PENDING_SIGNALS) {
			CHECK(!pthread_kill(workers[nr_sent % nr_workers], SIGRTMIN));
			nr_sent++;
		}
		usleep(SIGNAL_GAP_MICROSECONDS);
	}
	return unused;
}

static void *wait_in_read(void *unused)
{
	char byte;

	CHECK(read(ending[0], &byte, 1) == 0);
	return unused;
}

static void *wait_in_poll(void *unused)
{
	CHECK(poll(&(struct pollfd){ ending[0], POLLIN }, 1, -1) == 1);
	return unused;
}

/* The kernel does not start this one again by itself. */
static void *wait_in_epoll(void *unused)
{
	struct epoll_event event = { EPOLLIN };
	int fd = epoll_create1(0);

	CHECK(!epoll_ctl(fd, EPOLL_CTL_ADD, ending[0], &event));
	while (epoll_wait(fd, &event, 1, -1) != 1) {
		CHECK(errno == EINTR);
		nr_interrupted++;
	}
	return unused;
}

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *wait_in_sleep(void *unused)
{
	while (!stops) {
		long began = nanoseconds();

		CHECK(!nanosleep(&(struct timespec){ 0, SLEEP_NANOSECONDS }, NULL));
		CHECK(nanoseconds() - began >= SLEEP_NANOSECONDS);
	}
	return unused;
}

static void *come_and_go(void *unused)
{
	free(use(malloc(1)));
	return unused;
}

static void *start_threads(void *unused)
{
	while (!stops) {
		run_threads(1, come_and_go, NULL);
		sleep_ms(2);
	}
	return unused;
}

static void *watch_for_stop(void *first_thread)
{
	while (!file_exists("stop"))
		sleep_ms(10);
	CHECK(!pthread_kill(*(pthread_t *)first_thread, SIGUSR1));
	return NULL;
}

/* The first thread is the one that gets borrowed, and it waits under a mask of the moment. */
static void wait_in_sigsuspend(void)
{
	pthread_t self = pthread_self(), watcher;
	sigset_t wake, usual;

	sigemptyset(&wake);
	sigaddset(&wake, SIGUSR1);
	CHECK(!pthread_sigmask(SIG_BLOCK, &wake, &usual));
	CHECK(!pthread_create(&watcher, NULL, watch_for_stop, &self));
	create_file("ready");
	CHECK(sigsuspend(&usual) == -1 && nr_wakes == 1);
	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &usual));
	CHECK(sigismember(&usual, SIGUSR1) && !sigismember(&usual, SIGUSR2));
	pthread_join(watcher, NULL);
}

/* As glibc has them from 2.42: in one mapping, with guard regions between them where the kernel has those. */
static void start_workers(void)
{
	char *stacks = PRIVATE_MAPPING((nr_workers + 1) * STACK_BYTES, READ_WRITE);
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	for (long i = 0; i < nr_workers; i++) {
		madvise(stacks + (i + 1) * STACK_BYTES, PAGE, INSTALL_GUARD);
		pthread_attr_setstack(&attributes, stacks + i * STACK_BYTES + PAGE,
				      STACK_BYTES - PAGE);
		CHECK(!pthread_create(&workers[i], &attributes, work, (void *)i));
	}
}

int main(int argc, char **argv)
{
	void *(*const helpers[])(void *) = { send_signals,  wait_in_read,  wait_in_poll,
					     wait_in_epoll, wait_in_sleep, start_threads };
	pthread_t threads[COUNT_OF(helpers)];

	CHECK(argc == 2 && !pipe(ending));
	nr_workers = parse_number(argv[1]);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = dawdle, .sa_flags = SA_ONSTACK },
		  NULL);
	signal(SIGUSR1, note_wake);
	start_workers();
	for (long i = 0; i < COUNT_OF(helpers); i++)
		CHECK(!pthread_create(&threads[i], NULL, helpers[i], NULL));
	wait_in_sigsuspend();

	stops_sending = true;
	pthread_join(threads[0], NULL);
	for (int i = 0; i < 5000 && nr_received < nr_sent; i++)
		sleep_ms(1);
	stops = true;
	close(ending[1]);
	for (long i = 1; i < COUNT_OF(helpers); i++)
		pthread_join(threads[i], NULL);
	for (long i = 0; i < nr_workers; i++)
		pthread_join(workers[i], NULL);
	print_fact("sent", nr_sent);
	print_fact("received", nr_received);
	print_fact("rounds", nr_rounds);
	print_fact("interrupted", nr_interrupted);
	return 0;
}
