// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: server MODE [AMOUNT]: programs that grow, each in its own way. */
#include "ledger.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#define MIB (1L << 20)

static long amount;

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static SITE void site_requests(void)
{
	static void *pending[200];
	long slot = random() % 200;

	free(pending[slot]);
	pending[slot] = use(malloc(random() % 20000));
}

static SITE void site_cache(void)
{
	static int entries;

	if (entries++ < 100)
		GOT(malloc(10000), 10000);
}

static SITE void site_slow_leak(void)
{
	*(char *)GOT(malloc(100), 100) = 1; /* the leaking line */
}

/* Leaks 5,000 bytes a second for @amount seconds, beside a warm-up and megabytes of churn. */
static void leak_slowly(void)
{
	double start = seconds();

	for (long leaks = 0; seconds() < start + (double)amount;) {
		site_requests();
		site_cache();
		for (; (double)leaks < 50 * (seconds() - start); leaks++)
			site_slow_leak();
		if (random() % 8 == 0)
			usleep(1000);
	}
}

static SITE void *site_burst(void)
{
	return memset(use(malloc(60000)), 1, 60000);
}

static SITE void site_session(void)
{
	memset(GOT(malloc(512), 512), 1, 512);
}

static SITE void site_reserve(void)
{
	GOT(malloc(1 << 30), 1 << 30);
}

static SITE void site_direct(long size)
{
	memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
	       size);
}

static void *use_stack(void *unused)
{
	char frame[4 * MIB];

	use(memset(frame, 1, sizeof(frame)));
	pause();
	return unused;
}

/* Small blocks are left between large ones, so that the allocator keeps all that was freed. */
static void fragment(void)
{
	static void *bursts[3200];
	long count = 3200;
	pthread_t thread;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	site_reserve();
	site_direct(48 * MIB);
	pthread_create(&thread, NULL, use_stack, NULL);
	for (int i = 0; i < count; i++) {
		bursts[i] = site_burst();
		site_session();
	}
	for (int i = 0; i < count; i++)
		free(bursts[i]);
	dprintf(1, "part heap %ld\npart retained %ld\npart mappings %ld\npart stacks %ld\n",
		count * 512, count * 60000, 48 * MIB, 4 * MIB);
	print_ledger();
	meet("ready", "go");
	_exit(0);
}

static SITE void site_hoard(void)
{
	for (long i = 0; i < amount && access("stop", F_OK); i++) {
		memset(use(malloc(MIB)), 1, MIB);
		usleep(30000);
	}
	meet("hoarded", "stop");
}

static void creep(void)
{
	for (int i = 0; i < 100 * amount; i++) {
		memset(use(malloc(20000)), 1, 20000);
		usleep(10000);
	}
}

static void stay_large(void)
{
	site_direct(amount * MIB);
	meet("large", "never");
}

static SITE void site_twice(void *block)
{
	free(use(block));
	use(NULL);
}

/* glibc would abort at the first, so this is for an allocator that does not check. */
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
		{ "leak", leak_slowly },
		{ "fragment", fragment },
		{ "hoard", site_hoard },
		{ "large", stay_large },
		{ "creep", creep },
		{ "misuse", site_misuse },
		{},
	};

	amount = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	return run_mode(modes, argc, argv);
}
