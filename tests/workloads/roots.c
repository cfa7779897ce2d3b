// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A block behind each kind of root, and a lost one beside each thing that is no root. "usual" has
 * what Valgrind sees likewise, and "rare" has pointers that it does not, or that it cannot run.
 */
#include "arch/cpu.h"
#include "ledger.h"

#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#define NR_WORKERS 12
#define FIBER_BYTES (64 * KIB)
#define TAG (0xabcdULL << 48)

/* It is cleared, so that it has no pointers from the memory's last use. */
#define BLOCK(size, is_lost) book_fate(__func__, use(calloc(1, size)), size, is_lost)
#define HELD(size) BLOCK(size, 0)
#define LOST(size) BLOCK(size, 1)

static void *book_fate(const char *function, void *block, long size, int is_lost)
{
	CHECK(block);
	expect(function, "lost_space", is_lost * size);
	expect(function, "lost_objects", is_lost);
	expect(function, "inuse_space", size);
	return block;
}

static void *volatile in_bss, *volatile in_data = (void *)1, *volatile inside, *volatile empty;
static void *volatile dangling;
static __thread void *volatile in_tls;
static sem_t is_ready;

/* So that no frame that comes later finds a pointer in a slot that it does not write. */
static SITE void wipe_stack(void)
{
	char bytes[16 * KIB];

	use(memset(bytes, 0, sizeof(bytes)));
}

static SITE void held_by_static_data(void)
{
	in_bss = HELD(100);
	in_data = HELD(101);
	inside = (char *)HELD(102) + 51;
	empty = HELD((long)use(NULL));
}

static SITE void held_by_a_block(void)
{
	void **first = HELD(64), **second = HELD(65);

	first[7] = second;
	second[0] = first;
	second[1] = (char *)HELD(200 * KIB) + 199 * KIB;
	*(void **)in_bss = first;
}

static SITE void held_by_tls(void)
{
	pthread_key_t key;

	in_tls = HELD(110);
	CHECK(!pthread_key_create(&key, NULL) && !pthread_setspecific(key, HELD(111)));
}

static SITE void held_by_mappings(void)
{
	void **private = PRIVATE_MAPPING(64 * MIB, READ_WRITE), **shared = SHARED_MAPPING(PAGE);

	private[5 * MIB] = HELD(120);
	shared[3] = HELD(121);
}

static SITE void *held_by_a_stack(void)
{
	return HELD(130);
}

static SITE void *held_by_a_register(void)
{
	return HELD(131);
}

static SITE void lost_directly(void)
{
	use(LOST(1000));
	use(LOST(300 * KIB));
}

static SITE void *lost_indirectly(void)
{
	return LOST(1001);
}

static SITE void lost_with_a_child(void)
{
	*(void *volatile *)LOST(1002) = lost_indirectly();
}

static SITE void lost_in_a_cycle(void)
{
	void *volatile *first = LOST(1003), *volatile *second = LOST(1004);

	first[0] = (void *)second;
	second[0] = (void *)first;
	second[1] = in_bss;
}

static SITE void lost_with_a_freed_block(void)
{
	void *volatile *owner = malloc(512);

	owner[40] = LOST(1005);
	dangling = (void *)owner;
	free((void *)owner);
}

static SITE void lost_with_a_mapping(void)
{
	void *volatile *mapping = PRIVATE_MAPPING(PAGE, READ_WRITE);

	mapping[0] = LOST(1006);
	CHECK(!munmap((void *)mapping, PAGE));
}

static SITE void lost_below_the_stack(void)
{
	void *volatile deep[8 * KIB];

	deep[0] = LOST(1007);
	use(deep[0]);
}

/* glibc's pointer to its top chunk lies within a block of such a size. */
static SITE void lost_before_the_top(void)
{
	use(LOST(100 * KIB + 8));
}

static SITE void *lost_with_a_thread(void *unused)
{
	in_tls = LOST(1008);
	lost_below_the_stack();
	lost_with_a_freed_block();
	return unused;
}

/* Once the slot is cleared, only a register has the pointer. */
static SITE void wait_with_register(void *volatile *slot)
{
	WAIT_WITH_REGISTER(slot);
}

static SITE void *keep_in_thread(void *slot)
{
	void *volatile on_stack = held_by_a_stack();

	held_by_tls();
	lost_below_the_stack();
	lost_with_a_freed_block();
	wipe_stack();
	wait_with_register(slot);
	return on_stack;
}

static void start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, function, argument));
}

static void hand_over(void *(*function)(void *), void *(*make)(void))
{
	static void *volatile slot;

	slot = make();
	start(function, (void *)&slot);
	while (slot)
		sleep_ms(1);
}

static SITE void usual(void)
{
	void *volatile on_stack = held_by_a_stack();

	held_by_static_data();
	held_by_a_block();
	held_by_tls();
	held_by_mappings();
	hand_over(keep_in_thread, held_by_a_register);
	run_threads(1, lost_with_a_thread, NULL);
	lost_directly();
	lost_with_a_child();
	lost_in_a_cycle();
	lost_with_a_mapping();
	lost_with_a_freed_block();
	lost_below_the_stack();
	lost_before_the_top();
	exit(!on_stack);
}

static SITE void held_by_the_kernel(void)
{
	struct epoll_event event = { EPOLLIN, .data.ptr = HELD(140) };
	int ends[2];

	CHECK(!pipe(ends) && !epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event));
}

static SITE void held_by_a_tagged_pointer(void)
{
	inside = (void *)((uintptr_t)HELD(141) | TAG);
}

static SITE void held_by_a_protected_page(int protection)
{
	void **page = PRIVATE_MAPPING(PAGE, READ_WRITE);

	page[0] = HELD(142);
	CHECK(!mprotect(page, PAGE, protection));
}

static SITE void held_by_the_break(void)
{
	*(void *volatile *)sbrk(PAGE) = HELD(143);
}

static SITE void held_by_slack(void)
{
	void *volatile *block = HELD(9);

	in_bss = (void *)block;
	block[malloc_usable_size((void *)block) / sizeof(void *) - 1] = HELD(144);
}

/* A machine with less memory refuses it. */
static SITE void held_by_a_sparse_block(void)
{
	void *volatile *block = use(malloc(5 * GIB));

	if (!block)
		return;
	book_fate(__func__, (void *)block, 5 * GIB, 0);
	in_data = (char *)block + 9 * GIB / 2;
	block[5 * GIB / sizeof(void *) - 1] = HELD(145);
}

static SITE void *held_by_a_vector(void)
{
	return HELD(146);
}

static SITE void *wait_with_vector(void *slot)
{
	WAIT_WITH_VECTOR(slot);
	return NULL;
}

static void wait_for_good(int unused __attribute__((unused)))
{
	sem_post(&is_ready);
	for (;;)
		pause();
}

static SITE void held_below_a_signal_stack(void)
{
	void *volatile block = HELD(147);

	raise(SIGUSR1);
	use(block);
}

static SITE void *take_signal(void *unused)
{
	char own[FIBER_BYTES];

	CHECK(!sigaltstack(&(stack_t){ .ss_sp = own, .ss_size = sizeof(own) }, NULL));
	CHECK(!sigaction(SIGUSR1,
			 &(struct sigaction){ .sa_handler = wait_for_good, .sa_flags = SA_ONSTACK },
			 NULL));
	held_below_a_signal_stack();
	return use(unused);
}

static SITE void held_below_a_fiber(ucontext_t *fiber)
{
	void *volatile block = HELD(148);

	setcontext(fiber);
	use(block);
}

static SITE void *run_fiber(void *unused)
{
	static ucontext_t fiber;
	char own[FIBER_BYTES];

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = own, .ss_size = sizeof(own) };
	makecontext(&fiber, (void (*)(void))wait_for_good, 0);
	held_below_a_fiber(&fiber);
	return use(unused);
}

static SITE void held_by_shared_pages(void)
{
	void **frozen = SHARED_MAPPING(PAGE), **dropped = SHARED_MAPPING(64 * KIB);

	frozen[0] = HELD(160);
	dropped[4 * KIB] = HELD(161);
	CHECK(!mprotect(frozen, PAGE, PROT_NONE) && !madvise(dropped, 64 * KIB, MADV_DONTNEED));
}

static SITE void *wait_in_thread(void *unused)
{
	wait_for_good(0);
	return unused;
}

/* One mapping has a guard, data and a thread's stack, in that order. */
static SITE void held_beside_a_stack(void)
{
	char *mapping = PRIVATE_MAPPING(MIB, READ_WRITE);
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(!mprotect(mapping, PAGE, PROT_NONE));
	*(void *volatile *)(mapping + PAGE) = HELD(162);
	CHECK(!pthread_attr_init(&attributes) &&
	      !pthread_attr_setstack(&attributes, mapping + MIB / 2, MIB / 2));
	CHECK(!pthread_create(&thread, &attributes, wait_in_thread, NULL) && !sem_wait(&is_ready));
}

static SITE void rare(void)
{
	sem_init(&is_ready, 0, 0);
	held_by_the_kernel();
	held_by_a_tagged_pointer();
	held_by_a_protected_page(PROT_READ);
	held_by_a_protected_page(PROT_NONE);
	held_by_the_break();
	held_by_slack();
	held_by_shared_pages();
	held_beside_a_stack();
	held_by_a_sparse_block();
	hand_over(wait_with_vector, held_by_a_vector);
	start(take_signal, NULL);
	start(run_fiber, NULL);
	CHECK(!sem_wait(&is_ready) && !sem_wait(&is_ready));
	lost_directly();
	_exit(0);
}

static SITE void held_by_the_parents_block(void **block)
{
	block[1] = HELD(150);
}

static SITE void forked(void)
{
	int status;

	in_bss = use(calloc(1, 64));
	if (!fork()) {
		held_by_the_parents_block(in_bss);
		lost_directly();
		exit(0);
	}
	CHECK(wait(&status) > 0 && !status);
	exit(0);
}

/* All wait for their scans at one time. */
static SITE void workers(void)
{
	int ends[2], status;

	CHECK(!pipe(ends));
	for (int i = 0; i < NR_WORKERS; i++) {
		if (fork())
			continue;
		lost_directly();
		for (long block = 0; block < 1000 * KIB; block++) {
			void **link = calloc(1, 16);

			*link = in_bss;
			in_bss = link;
		}
		close(ends[1]);
		CHECK(read(ends[0], &status, 1) == 0);
		exit(0);
	}
	close(ends[1]);
	while (wait(&status) > 0)
		CHECK(!status);
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "usual", usual },
					     { "rare", rare },
					     { "forked", forked },
					     { "workers", workers },
					     {} };

	return run_mode(modes, argc, argv);
}
