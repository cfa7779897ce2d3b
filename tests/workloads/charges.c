// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: charges MODE: each kind of memory that the kernel charges to a process. */
#include "ledger.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define HUGE_PAGE (2 * MIB)
#define NR_WORKERS 4
#define PIECE (64 * KIB)

static char table[12 * MIB];

static void book_mapping(const char *function, long ever, long still)
{
	book(function, MMAP_SPACE, ever);
	book(function, MAPPED_SPACE, still);
}

static SITE void site_segments(void)
{
	int id = shmget(IPC_PRIVATE, 24 * MIB, 0600);
	void *kept = shmat(id, NULL, 0), *dropped = shmat(id, NULL, SHM_RDONLY);

	shmctl(id, IPC_RMID, NULL);
	touch(kept, 24 * MIB);
	CHECK(shmdt(dropped) == 0);
	book_mapping(__func__, 48 * MIB, 24 * MIB);
}

static SITE void site_posix_shared(void)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "/charges-%d", getpid());
	fd = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
	CHECK(shm_unlink(name) == 0 && ftruncate(fd, 8 * MIB) == 0);
	touch(mmap(NULL, 8 * MIB, READ_WRITE, MAP_SHARED, fd, 0), 8 * MIB);
	book_mapping(__func__, 8 * MIB, 8 * MIB);
}

static SITE void site_remapped(void)
{
	void *block = PRIVATE_MAPPING(MIB, READ_WRITE);

	touch(mremap(block, MIB, 16 * MIB, MREMAP_MAYMOVE), 16 * MIB);
	book_mapping(__func__, 17 * MIB, 16 * MIB);
}

static SITE void site_by_number(void)
{
	long block = syscall(SYS_mmap, 0, 2 * MIB, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(syscall(SYS_munmap, block, MIB) == 0);
	book_mapping(__func__, 2 * MIB, MIB);
}

static SITE void site_break(void)
{
	CHECK(sbrk(3 * MIB) != MAP_FAILED && sbrk(-MIB) != MAP_FAILED);
	book_mapping(__func__, 3 * MIB, 2 * MIB);
}

static SITE void site_lazy(void)
{
	void *block = touch(PRIVATE_MAPPING(10 * MIB, READ_WRITE), 10 * MIB);

	CHECK(madvise(block, 10 * MIB, MADV_FREE) == 0);
}

static SITE void site_sparse(void)
{
	const long size = 1024 * GIB;
	char *area =
		mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	CHECK(area != MAP_FAILED);
	madvise(area, size, MADV_NOHUGEPAGE);
	touch(area + size / 2, 6 * MIB);
}

static void parts(void)
{
	site_segments();
	site_posix_shared();
	site_remapped();
	site_by_number();
	site_break();
	site_lazy();
	site_sparse();
	touch(table, sizeof(table));
	print_fact("shared", 32 * MIB);
	print_fact("mappings", 22 * MIB);
	print_fact("lazy_free", 10 * MIB);
	print_fact("static", sizeof(table));
}

/* Reading gives every page the kernel's one page of zeros. */
static SITE void site_zeros(void)
{
	const long size = 256 * MIB;
	volatile char *block = ALLOCATED(calloc(1, size), size);

	for (long i = 0; i < size; i += PAGE)
		CHECK(!block[i]);
}

static SITE void site_huge_pages(void)
{
	const long size = 7 * MIB + 1;

	touch(mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB, -1, 0), size);
	book_mapping(__func__, 4 * HUGE_PAGE, 4 * HUGE_PAGE);
}

static SITE void site_block(void)
{
	touch(ALLOCATED(malloc(16 * MIB), 16 * MIB), 16 * MIB);
}

static SITE void site_leak(void)
{
	touch(ALLOCATED(malloc(MIB), MIB), MIB);
}

static void leak(void)
{
	for (int i = 0; i < 60; i++)
		site_leak();
}

/* It has filled its cgroup before the recording, so all that it adds goes to swap. */
static void leak_for_ever(void)
{
	for (int i = 0; i < 30; i++)
		site_leak();
	rendezvous("ready", "go");
	for (;;) {
		site_leak();
		sleep_ms(20);
	}
}

static void workers(void)
{
	volatile char *pool = touch(SHARED_MAPPING(32 * MIB), 32 * MIB);
	char name[] = "ready0";

	site_block();
	for (int i = 0; i < NR_WORKERS; i++, name[5]++) {
		if (fork())
			continue;
		for (long at = 0; at < 32 * MIB; at += PAGE)
			CHECK(pool[at]);
		rendezvous(name, "stop");
		_exit(0);
	}
	/* A reading may count too much while the sharing changes, so the highest must come after. */
	rendezvous("forked", "grow");
	touch(PRIVATE_MAPPING(16 * MIB, READ_WRITE), 16 * MIB);
	rendezvous("grown", "stop");
	while (wait(NULL) > 0)
		;
}

/* An allocator that no list has. */
static SITE void *region_alloc(long size)
{
	static char *next, *end;

	if (next + size > end) {
		next = PRIVATE_MAPPING(4 * MIB, READ_WRITE);
		end = next + 4 * MIB;
	}
	next += size;
	return next - size;
}

static void own_allocator(void)
{
	for (int i = 0; i < 20 * MIB / PIECE; i++)
		touch(region_alloc(PIECE), PIECE);
}

static SITE void *slab_alloc(void)
{
	return touch(PRIVATE_MAPPING(2 * MIB, READ_WRITE), 2 * MIB);
}

static void brief_peak(void)
{
	void *slabs[6];

	for (int i = 0; i < 6; i++)
		slabs[i] = slab_alloc();
	for (int i = 0; i < 6; i++)
		munmap(slabs[i], 2 * MIB);
}

/* The peak is the heap's, and the slabs are never more than one. */
static void churn_beside_peak(void)
{
	for (int i = 0; i < 10; i++)
		munmap(slab_alloc(), 2 * MIB);
	free(touch(use(malloc(20 * MIB)), 20 * MIB));
}

#define ARENA_BYTES (64 * MIB)
#define NR_ARENA_PIECES 128

static void *use_arena(void *arena)
{
	void *pieces[NR_ARENA_PIECES];

	for (int i = 0; i < NR_ARENA_PIECES; i++)
		pieces[i] = touch(malloc(PIECE), PIECE);
	*(uintptr_t *)arena = (uintptr_t)pieces[0] & -ARENA_BYTES;
	for (int i = 0; i < NR_ARENA_PIECES; i++)
		free(pieces[i]);
	return NULL;
}

/* It fails only if the address is taken, by chance. */
static void map_like_arena(uintptr_t address, int protection)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;

	use(mmap((void *)address, PAGE, protection, flags, -1, 0));
}

/* As with V8's heap, the kernel merges its neighbours with an arena that has no live block. */
static void merged_arena(void)
{
	uintptr_t arena;

	mallopt(M_TRIM_THRESHOLD, ARENA_BYTES);
	run_threads(1, use_arena, &arena);
	map_like_arena(arena + ARENA_BYTES, PROT_NONE);
	map_like_arena(arena - PAGE, READ_WRITE);
	print_fact("retained", NR_ARENA_PIECES * PIECE);
}

/* As Go does. */
static void leaves_unseen(void)
{
	use(PRIVATE_MAPPING(64 * MIB, READ_WRITE));
	syscall(SYS_exit_group, 0);
}

static SITE void site_buffer(void)
{
	touch(PRIVATE_MAPPING(20 * MIB, READ_WRITE), 20 * MIB);
	book_mapping(__func__, 20 * MIB, 20 * MIB);
}

static SITE void site_exhausts(void)
{
	long count = 0;

	while (use(malloc(10 * MIB)))
		count++;
	print_fact("blocks", count);
	abort();
}

static SITE void site_maps_too_much(void)
{
	CHECK(PRIVATE_MAPPING(4 * GIB, READ_WRITE) == MAP_FAILED);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "parts", parts },
		{ "zeros", site_zeros },
		{ "huge_pages", site_huge_pages },
		{ "block", site_block },
		{ "leak", leak },
		{ "leak_for_ever", leak_for_ever },
		{ "workers", workers },
		{ "own_allocator", own_allocator },
		{ "brief_peak", brief_peak },
		{ "churn_beside_peak", churn_beside_peak },
		{ "merged_arena", merged_arena },
		{ "leaves_unseen", leaves_unseen },
		{ "buffer", site_buffer },
		{ "exhausts", site_exhausts },
		{ "maps_too_much", site_maps_too_much },
		{},
	};

	return run_mode(modes, argc, argv);
}
