// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: heaps MODE: single processes whose heaps are hard to get right. */
#include "arch/cpu.h"
#include "ledger.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <time.h>

#define NR_RESIZERS 4
#define NR_REALLOCS 3000
#define MMAP_THRESHOLD 200000
#define URETPROBE_SYSCALL 335
#define NR_PASSERS 10
#define HOT_BYTES (8 * MIB)
#define COLD_BYTES (6 * MIB)
#define SHARED_BYTES (4 * MIB)

/* Sizes rise and fall within the arena, and now and then need a mapping of their own. */
static long size_of_round(int round)
{
	if (round % 100 == 99)
		return MMAP_THRESHOLD + 100000;
	return 2000 + round % 7 * 3000;
}

static SITE void *site_reallocs(void *unused)
{
	void *block = NULL;

	for (int i = 0; i < scaled(NR_REALLOCS); i++)
		block = use(realloc(block, size_of_round(i)));
	free(block);
	return unused;
}

/* With one arena, what a thread gives up goes straight to another. */
static void reallocs(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	run_threads(NR_RESIZERS, site_reallocs, NULL);
	expect("site_reallocs", "alloc_objects", NR_RESIZERS * scaled(NR_REALLOCS));
	expect("site_reallocs", "inuse_objects", 0);
}

/* As a filter written before Linux 6.11 does, it kills for the return probes' system call. */
static SITE void site_filtered(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, URETPROBE_SYSCALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { .len = COUNT_OF(rules), .filter = rules };

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	for (int i = 0; i < 10; i++)
		ALLOCATED(calloc(1, 10), 10);
}

SITE char *pool_get(char **pool, long size);
SITE void pool_put(char **pool, char *item);

char *pool_get(char **pool, long size)
{
	char *item;

	if (!*pool)
		*pool = ALLOCATED(malloc(PAGE), PAGE);
	item = *pool;
	*pool += size;
	return item;
}

void pool_put(char **pool, char *item)
{
	use(pool);
	*item = 0;
}

static SITE void site_pool(void)
{
	char *pool = NULL;

	for (int i = 0; i < 30; i++) {
		char *item = pool_get(&pool, 50);

		if (i % 3)
			pool_put(&pool, item);
	}
	book_nothing(__func__);
	expect(__func__, "pool_alloc_space", 30L * 50);
	expect(__func__, "pool_inuse_objects", 10);
}

/* With SAME_ADDRESS set, it fails unless each library is loaded where the last one was. */
static void plugins(void)
{
	void *first_address = NULL;

	for (int i = 0; i < 4; i++) {
		const char *name = i % 2 ? "second_plugin" : "first_plugin";
		char path[64];
		void (*function)(long);
		void *library;
		Dl_info where;

		sprintf(path, "lib%s.so", name);
		library = dlopen(path, RTLD_NOW);
		CHECK(library);
		function = dlsym(library, name);
		CHECK(dladdr(function, &where));
		if (i == 0)
			first_address = where.dli_fbase;
		if (getenv("SAME_ADDRESS"))
			CHECK(where.dli_fbase == first_address);
		function(100 + i);
		book_allocation(name, 100 + i);
		dlclose(library);
	}
}

static void cxx_plugin(void)
{
	void *library = dlopen("libcxx_plugin.so", RTLD_NOW | RTLD_LOCAL);
	void (*function)(void);

	CHECK(library);
	function = dlsym(library, "site_cxx_plugin");
	function();
}

static SITE void site_errno(void)
{
	/* The compiler takes it for granted that free() leaves errno alone. */
	volatile int *error = &errno;
	volatile size_t too_much = -PAGE;

	/* The first call sets up the heap, which may change errno. */
	free(use(malloc(1)));
	for (int i = 0; i < scaled(30000); i++) {
		*error = EDOM;
		free(use(malloc(1)));
		CHECK(*error == EDOM);
	}
	CHECK(!use(malloc(too_much)));
	CHECK(*error == ENOMEM);
	expect(__func__, "alloc_objects", scaled(30000) + 1);
}

/* The lowest descriptors must still be free afterwards: a tracer may not keep one open. */
static SITE void site_close_all(void)
{
	close(STDIN_FILENO);
	closefrom(STDERR_FILENO + 1);
	ALLOCATED(malloc(5), 5);
	cxx_plugin();
	CHECK(dup(STDOUT_FILENO) == STDIN_FILENO);
	CHECK(dup(STDOUT_FILENO) == STDERR_FILENO + 1);
}

static SITE void site_thread_ends(void *block)
{
	free(block);
	ALLOCATED(malloc(7), 7);
}

static void *pass_by(void *key)
{
	pthread_setspecific(*(pthread_key_t *)key, malloc(9));
	return NULL;
}

static void passing_threads(void)
{
	pthread_key_t key;

	pthread_key_create(&key, site_thread_ends);
	for (int round = 0; round < scaled(30); round++)
		run_threads(NR_PASSERS, pass_by, &key);
	expect("pass_by", "inuse_objects", 0);
}

static SITE void site_from_jit(void)
{
	ALLOCATED(malloc(123), 123);
}

/* It names generated code as perf expects. The test removes the file, by the fact "pid". */
static void write_perf_map(void *code, size_t size)
{
	char path[64];
	FILE *map;

	sprintf(path, "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	CHECK(map);
	fprintf(map, "%lx %zx JS:*hot loop.js:1\n", (long)code, size);
	fclose(map);
	print_fact("pid", getpid());
}

/* Like the inline agent's entries: executable, and from further into a file than a JIT's page is long. */
static SITE void map_code_of_memory_file(void *address)
{
	int fd = memfd_create("neighbour", 0);

	CHECK(fd >= 0 && !ftruncate(fd, 5 * PAGE));
	CHECK(mmap(address, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 4 * PAGE) ==
	      address);
	close(fd);
}

static SITE void run_jit(void)
{
	char *page = PRIVATE_MAPPING(2 * PAGE, READ_WRITE);
	void (*generated)(long unused, void (*callee)(void));

	CHECK(page != MAP_FAILED);
	generated = write_caller(page);
	map_code_of_memory_file(page + PAGE);
	CHECK(!mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	write_perf_map(page, sizeof(caller_code));
	generated(0, site_from_jit);
	use(NULL);
}

static SITE void read_clock(void)
{
	struct timespec now;
	time_t end = time(NULL) + 2;

	while (time(NULL) < end)
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static SITE void site_sparse(void)
{
	touch(ALLOCATED(malloc(GIB), GIB), 10 * MIB);
}

static SITE char *site_hot(void)
{
	return touch(ALLOCATED(malloc(HOT_BYTES), HOT_BYTES), HOT_BYTES);
}

static SITE void site_cold(void)
{
	touch(ALLOCATED(malloc(COLD_BYTES), COLD_BYTES), COLD_BYTES);
}

static void hot_and_cold(void)
{
	/* On the debug kernel, readings of the pages are much further apart. */
	time_t seconds = getenv("MEMTRACE_SHRINK") ? 30 : 6;
	time_t end = time(NULL) + seconds;
	char *shared = SHARED_MAPPING(SHARED_BYTES);
	volatile char *hot;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	hot = site_hot();
	site_cold();
	touch(shared, SHARED_BYTES);
	while (time(NULL) < end) {
		for (long at = 0; at < HOT_BYTES; at += PAGE)
			hot[at]++;
		sleep_ms(100);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "reallocs", reallocs },
		{ "seccomp", site_filtered },
		{ "pool", site_pool },
		{ "plugins", plugins },
		{ "jit", run_jit },
		{ "vdso", read_clock },
		{ "cxx_plugin", cxx_plugin },
		{ "errno", site_errno },
		{ "close_all", site_close_all },
		{ "threads", passing_threads },
		{ "sparse", site_sparse },
		{ "idle", hot_and_cold },
		{},
	};

	return run_mode(modes, argc, argv);
}
