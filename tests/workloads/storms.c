// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: storms forks|mmaps|new-code|garbage|grow: loads that a kernel hook must survive. */
#include "arch/cpu.h"
#include "ledger.h"

#include <sys/wait.h>

#define NR_BRANCHES 4
#define NR_MAPPERS 500
#define AREAS_EACH 3
#define AREA_BYTES (64 * KIB)
#define NR_COMPILERS 8
/* Of each half of the stack: the lower is for the callee, and the upper is garbage. */
#define HALF_WORDS 4096

static SITE void site_forked(void)
{
	use(malloc(100));
}

static void reap_all(void)
{
	int status;

	while (wait(&status) > 0)
		CHECK(status == 0);
}

static void fork_leaves(long count)
{
	for (long i = 0; i < count; i++) {
		if (fork() == 0) {
			site_forked();
			_exit(0);
		}
	}
	reap_all();
}

static void forks(void)
{
	long leaves_each = scaled(100);

	for (int branch = 0; branch < NR_BRANCHES; branch++) {
		if (fork() == 0) {
			fork_leaves(leaves_each);
			_exit(0);
		}
	}
	reap_all();
	expect("site_forked", "alloc_objects", NR_BRANCHES * leaves_each);
}

static pthread_barrier_t barrier;

/*
 * Populating holds the mmap lock, so the other threads pile up within their
 * calls. Only the first area stays mapped.
 */
static SITE void *site_mmaps(void *unused)
{
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < AREAS_EACH; i++) {
		void *area = mmap(NULL, AREA_BYTES, READ_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		CHECK(area != MAP_FAILED);
		if (i > 0)
			CHECK(munmap(area, AREA_BYTES) == 0);
	}
	return unused;
}

static void mmaps(void)
{
	static pthread_t threads[NR_MAPPERS];
	pthread_attr_t small_stack;

	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 64 * KIB);
	pthread_barrier_init(&barrier, NULL, NR_MAPPERS);
	for (int i = 0; i < NR_MAPPERS; i++)
		CHECK(pthread_create(&threads[i], &small_stack, site_mmaps, NULL) == 0);
	for (int i = 0; i < NR_MAPPERS; i++)
		pthread_join(threads[i], NULL);
	expect("site_mmaps", "mmap_space", AREA_BYTES * AREAS_EACH * NR_MAPPERS);
	expect("site_mmaps", "mapped_space", AREA_BYTES * NR_MAPPERS);
}

/*
 * New code empties the walker's caches, and a busy mmap lock keeps it from
 * filling them. So all CPUs leave their walks to the reader at once.
 */
#define DEFINE_COMPILER(name, size)                                                \
	static SITE void *name(void *unused)                                       \
	{                                                                          \
		for (long i = scaled(400); i > 0; i--) {                           \
			void *code = PRIVATE_MAPPING(PAGE, PROT_READ | PROT_EXEC); \
                                                                                   \
			CHECK(code != MAP_FAILED);                                 \
			ALLOCATED(malloc(size), size);                             \
			book(__func__, MMAP_SPACE, PAGE);                          \
			CHECK(munmap(code, PAGE) == 0);                            \
		}                                                                  \
		return unused;                                                     \
	}

DEFINE_COMPILER(site_even, 16)
DEFINE_COMPILER(site_odd, 100000)

static void new_code(void)
{
	pthread_t threads[NR_COMPILERS];

	for (int i = 0; i < NR_COMPILERS; i++)
		CHECK(pthread_create(&threads[i], NULL, i % 2 ? site_odd : site_even, NULL) == 0);
	for (int i = 0; i < NR_COMPILERS; i++)
		pthread_join(threads[i], NULL);
}

static SITE void site_garbage(void)
{
	free(use(malloc(99)));
	CHECK(munmap(PRIVATE_MAPPING(PAGE, PROT_READ), PAGE) == 0);
}

/* Call @function on @stack, with @frame as the frame pointer. It has no unwind information. */
void call_on(void (*function)(void), void *stack, unsigned long frame);
__asm__(".text\ncall_on:\n" CALL_ON);

/* Something that a stack walker might take for a frame pointer or a return address. */
static unsigned long garbage_word(const unsigned long *words)
{
	unsigned long anything = (unsigned long)random() << 33 ^ random();
	unsigned long in_kernel = -(unsigned long)random();
	unsigned long in_stack = (unsigned long)&words[random() % HALF_WORDS];
	unsigned long in_libc = (unsigned long)printf + random() % 100000;
	unsigned long any_page = random() * PAGE;
	unsigned long kinds[] = { anything, in_kernel, in_stack, in_libc, any_page };

	return kinds[random() % COUNT_OF(kinds)];
}

static void garbage(void)
{
	static unsigned long stack[2 * HALF_WORDS] __attribute__((aligned(16)));
	unsigned long *upper = stack + HALF_WORDS;
	long rounds = scaled(500);

	/* Lazy binding is done here, on the ordinary stack. */
	site_garbage();
	for (int round = 0; round < rounds; round++) {
		for (int i = 0; i < HALF_WORDS; i++)
			upper[i] = garbage_word(upper);
		call_on(site_garbage, upper, upper[random() % HALF_WORDS]);
	}
	expect("site_garbage", "alloc_objects", rounds + 1);
}

/* Until it is killed. The count of MiB is printed first, so it is at most one ahead. */
static SITE void site_grow(void)
{
	for (int count = 1;; count++) {
		print_line("%d\n", count);
		touch(use(malloc(MIB)), MIB);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "forks", forks },	{ "mmaps", mmaps },    { "new-code", new_code },
		{ "garbage", garbage }, { "grow", site_grow }, {},
	};

	return run_mode(modes, argc, argv);
}
