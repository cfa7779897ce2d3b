// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: server MODE [AMOUNT]: programs that grow, each in its own way. */
#include "ledger.h"

#include <sys/prctl.h>
#include <time.h>

#define MAX_REQUESTS 200
#define MAX_REQUEST_BYTES 20000
#define CACHE_ENTRIES 100
#define CACHE_ENTRY_BYTES 10000
#define LEAKS_PER_SECOND 50
#define LEAK_BYTES 100

#define NR_BURSTS 3200L
#define BURST_BYTES 60000
#define SESSION_BYTES 512
#define DIRECT_BYTES (48 * MIB)
#define STACK_BYTES (4 * MIB)

#define CREEP_BYTES 20000

static long amount;

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static SITE void site_requests(void)
{
	static struct request {
		void *block;
		long size;
	} pending[MAX_REQUESTS];
	struct request *request = &pending[random() % MAX_REQUESTS];

	if (request->block) {
		free(request->block);
		FREED(request->size);
	}
	request->size = random() % MAX_REQUEST_BYTES;
	request->block = ALLOCATED(malloc(request->size), request->size);
}

static SITE void site_cache(void)
{
	static int entries;

	if (entries == CACHE_ENTRIES)
		return;
	entries++;
	ALLOCATED(malloc(CACHE_ENTRY_BYTES), CACHE_ENTRY_BYTES);
}

static SITE void site_slow_leak(void)
{
	touch(ALLOCATED(malloc(LEAK_BYTES), LEAK_BYTES), 1); /* the leaking line */
}

/* Leaks 5,000 bytes a second for @amount seconds, beside a warm-up and megabytes of churn. */
static void leak_slowly(void)
{
	double start = seconds();
	long leaks = 0, peak = 0;

	while (seconds() < start + (double)amount) {
		site_requests();
		site_cache();
		for (; (double)leaks < LEAKS_PER_SECOND * (seconds() - start); leaks++)
			site_slow_leak();
		/* A round's only free is its first call, so the heap is highest at its end. */
		if (ledger_total(INUSE_SPACE) > peak)
			peak = ledger_total(INUSE_SPACE);
		if (random() % 8 == 0)
			sleep_ms(1);
	}
	print_fact("peak_space", peak);
}

static SITE void *site_burst(void)
{
	return touch(use(malloc(BURST_BYTES)), BURST_BYTES);
}

static SITE void site_session(void)
{
	touch(ALLOCATED(malloc(SESSION_BYTES), SESSION_BYTES), SESSION_BYTES);
}

static SITE void site_reserve(void)
{
	ALLOCATED(malloc(GIB), GIB);
}

static SITE void site_direct(long size)
{
	touch(PRIVATE_MAPPING(size, READ_WRITE), size);
}

static void *use_stack(void *unused)
{
	char frame[STACK_BYTES];

	touch(frame, sizeof(frame));
	pause();
	return unused;
}

/* Small blocks are left between large ones, so that the allocator keeps all that was freed. */
static void fragment(void)
{
	static void *bursts[NR_BURSTS];
	pthread_t thread;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	site_reserve();
	site_direct(DIRECT_BYTES);
	CHECK(pthread_create(&thread, NULL, use_stack, NULL) == 0);
	for (int i = 0; i < NR_BURSTS; i++) {
		bursts[i] = site_burst();
		site_session();
	}
	for (int i = 0; i < NR_BURSTS; i++)
		free(bursts[i]);
	print_fact("heap", NR_BURSTS * SESSION_BYTES);
	print_fact("retained", NR_BURSTS * BURST_BYTES);
	/* A session block and the headers beside it keep a page or so of each burst in use. */
	print_fact("trimmable", NR_BURSTS * (BURST_BYTES - PAGE));
	print_fact("mappings", DIRECT_BYTES);
	print_fact("stacks", STACK_BYTES);
	print_ledger();
	rendezvous("ready", "go");
	_exit(0);
}

/* Takes up to @amount MiB. */
static SITE void site_hoard(void)
{
	for (long i = 0; i < amount && !file_exists("stop"); i++) {
		touch(use(malloc(MIB)), MIB); /* the hoarding line */
		sleep_ms(30);
	}
	rendezvous("hoarded", "stop");
}

/* Grows the heap's mapping steadily, for about @amount seconds. */
static void creep(void)
{
	for (int i = 0; i < 100 * amount; i++) {
		touch(use(malloc(CREEP_BYTES)), CREEP_BYTES);
		sleep_ms(10);
	}
}

static void stay_large(void)
{
	site_direct(amount * MIB);
	rendezvous("large", "never");
}

/* Does nothing until told to, then takes @amount MiB at once and waits to be killed. */
static SITE void site_surge(void)
{
	rendezvous("ready", "go");
	touch(ALLOCATED(malloc(amount * MIB), amount * MIB), amount * MIB);
	rendezvous("large", "never");
}

static SITE void site_twice(void *block)
{
	free(use(block));
	use(NULL);
}

/* glibc would abort at the first wrong free, so this is for an allocator that does not check. */
static SITE void site_misuse(void)
{
	void *block = use(malloc(10));

	free(use(block));
	site_twice(block);
	free(use(&amount));
	use(NULL);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "leak", leak_slowly },   { "fragment", fragment },
		{ "hoard", site_hoard },   { "large", stay_large },
		{ "surge", site_surge },   { "creep", creep },
		{ "misuse", site_misuse }, {},
	};

	amount = argc > 2 ? parse_number(argv[2]) : 1;
	return run_mode(modes, argc, argv);
}
