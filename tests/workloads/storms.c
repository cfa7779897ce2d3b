// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: storms forks|mmaps|new-code|garbage|grow: loads that a kernel hook must survive. */
#include "ledger.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define NR_THREADS 500
#define AREA (64L << 10)

static SITE void site_forked(void)
{
	use(malloc(100));
}

static void forks(void)
{
	long each = scaled(100);
	int status;

	for (int branch = 0; branch < 4; branch++) {
		if (fork())
			continue;
		for (int i = 0; i < each; i++) {
			if (!fork()) {
				site_forked();
				_exit(0);
			}
		}
		while (wait(&status) > 0)
			CHECK(!status);
		_exit(0);
	}
	while (wait(&status) > 0)
		CHECK(!status);
	expect("site_forked", "alloc_objects", 4 * each);
}

static pthread_barrier_t barrier;

/* Populating holds the mmap lock, so the other threads pile up within their calls. */
static SITE void *site_mmaps(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < 3; i++) {
		void *area = mmap(NULL, AREA, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		CHECK(area != MAP_FAILED && (!i || !munmap(area, AREA)));
	}
	return unused;
}

static void mmaps(void)
{
	static pthread_t threads[NR_THREADS];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, AREA);
	pthread_barrier_init(&barrier, NULL, NR_THREADS);
	for (int i = 0; i < NR_THREADS; i++)
		CHECK(!pthread_create(&threads[i], &small, site_mmaps, NULL));
	for (int i = 0; i < NR_THREADS; i++)
		pthread_join(threads[i], NULL);
	expect("site_mmaps", "mmap_space", AREA * 3 * NR_THREADS);
	expect("site_mmaps", "mapped_space", AREA * NR_THREADS);
}

/*
 * New code empties the walker's caches, and a busy mmap lock keeps it from
 * filling them. So all CPUs leave their walks to the reader at once.
 */
#define DEFINE_COMPILER(name, size)                                            \
	static SITE void *name(void *unused)                                   \
	{                                                                      \
		for (long i = scaled(400); i; i--) {                           \
			void *code = mmap(NULL, 4096, PROT_READ | PROT_EXEC,   \
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
                                                                               \
			GOT(malloc(size), size);                               \
			book(__func__, MMAP_SPACE, 4096);                      \
			CHECK(code != MAP_FAILED && !munmap(code, 4096));      \
		}                                                              \
		return unused;                                                 \
	}

DEFINE_COMPILER(site_even, 16)
DEFINE_COMPILER(site_odd, 100000)

static void new_code(void)
{
	pthread_t threads[8];

	for (int i = 0; i < 8; i++)
		CHECK(!pthread_create(&threads[i], NULL, i % 2 ? site_odd : site_even, NULL));
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
}

static SITE void site_garbage(void)
{
	free(use(malloc(99)));
	CHECK(!munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096));
}

/* Call @function on another stack, with a frame pointer that leads anywhere. */
void call_on(void (*function)(void), void *stack, unsigned long frame);
__asm__(".text\ncall_on: push %rbx; push %rbp; mov %rsp, %rbx; mov %rsi, %rsp; mov %rdx, %rbp\n"
	"call *%rdi; mov %rbx, %rsp; pop %rbp; pop %rbx; ret");

static void garbage(void)
{
	static unsigned long stack[8192] __attribute__((aligned(16)));
	long rounds = scaled(500);

	site_garbage();
	for (int round = 0; round < rounds; round++) {
		for (int i = 4096; i < 8192; i++) {
			unsigned long kinds[] = { random() << 33 ^ random(),
						  -(unsigned long)random(),
						  (unsigned long)&stack[4096 + random() % 4096],
						  (unsigned long)printf + random() % 100000,
						  random() << 12 };

			stack[i] = kinds[random() % 5];
		}
		call_on(site_garbage, &stack[4096], stack[4096 + random() % 4096]);
	}
	expect("site_garbage", "alloc_objects", rounds + 1);
}

/* Until it is killed. The count is printed first, so it is at most one ahead. */
static SITE void site_grow(void)
{
	for (int count = 1;; count++) {
		dprintf(1, "%d\n", count);
		memset(use(malloc(1 << 20)), 1, 1 << 20);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "forks", forks },       { "mmaps", mmaps },
					     { "new-code", new_code }, { "garbage", garbage },
					     { "grow", site_grow },    {} };

	return run_mode(modes, argc, argv);
}
