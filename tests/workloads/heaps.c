// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: heaps MODE: single processes whose heaps are hard to get right. */
#include "ledger.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

static SITE void *site_reallocs(void *unused)
{
	void *block = NULL;

	for (int i = 0; i < scaled(3000); i++)
		block = use(realloc(block, i % 100 == 99 ? 300000 : 2000 + i % 7 * 3000));
	free(block);
	return unused;
}

/* With one arena, what a thread gives up goes straight to another. */
static void reallocs(void)
{
	pthread_t threads[4];

	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 200000);
	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&threads[i], NULL, site_reallocs, NULL));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	expect("site_reallocs", "alloc_objects", 4 * scaled(3000));
	expect("site_reallocs", "inuse_objects", 0);
}

/* As a filter written before Linux 6.11 does, it kills for the return probes' system call. */
static SITE void site_filtered(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 335, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }));
	for (int i = 0; i < 10; i++)
		GOT(calloc(1, 10), 10);
}

SITE char *pool_get(char **pool, long size);
SITE void pool_put(char **pool, char *item);

char *pool_get(char **pool, long size)
{
	*pool = *pool ?: GOT(malloc(4096), 4096);
	*pool += size;
	return *pool - size;
}

void pool_put(char **pool, char *item)
{
	*item = !pool;
}

static SITE void site_pool(void)
{
	char *pool = NULL;

	for (int i = 0; i < 30; i++) {
		char *item = pool_get(&pool, 50);

		if (i % 3)
			pool_put(&pool, item);
	}
	book(__func__, ALLOC_OBJECTS, 0);
	expect(__func__, "pool_alloc_space", 30L * 50);
	expect(__func__, "pool_inuse_objects", 10);
}

static void plugins(void)
{
	void *first = NULL;

	for (int i = 0; i < 4; i++) {
		const char *name = i % 2 ? "second_plugin" : "first_plugin";
		char path[64];
		void *library, (*function)(long);
		Dl_info where;

		sprintf(path, "lib%s.so", name);
		library = dlopen(path, RTLD_NOW);
		CHECK(library);
		function = dlsym(library, name);
		CHECK(dladdr(function, &where));
		first = first ?: where.dli_fbase;
		CHECK(first == where.dli_fbase || !getenv("SAME_ADDRESS"));
		function(100 + i);
		book_block(name, library, 100 + i);
		dlclose(library);
	}
}

static void cxx_plugin(void)
{
	void *library = dlopen("libcxx_plugin.so", RTLD_NOW | RTLD_LOCAL);

	CHECK(library);
	((void (*)(void))dlsym(library, "site_cxx_plugin"))();
}

static SITE void site_errno(void)
{
	free(use(malloc(1)));
	for (int i = 0; i < scaled(30000); i++) {
		errno = EDOM;
		free(use(malloc(1)));
		CHECK(*(volatile int *)&errno == EDOM);
	}
	CHECK(!use(malloc((size_t)use((void *)-4096L))) && *(volatile int *)&errno == ENOMEM);
	expect(__func__, "alloc_objects", scaled(30000) + 1);
}

static SITE void site_close_all(void)
{
	close(0);
	closefrom(3);
	GOT(malloc(5), 5);
	cxx_plugin();
	CHECK(dup(1) == 0);
	CHECK(dup(1) == 3);
}

static SITE void site_thread_ends(void *block)
{
	free(block);
	GOT(malloc(7), 7);
}

static void *pass_by(void *key)
{
	pthread_setspecific(*(pthread_key_t *)key, malloc(9));
	return NULL;
}

static void passing_threads(void)
{
	pthread_t threads[10];
	pthread_key_t key;

	pthread_key_create(&key, site_thread_ends);
	for (int round = 0; round < scaled(30); round++) {
		for (int i = 0; i < 10; i++)
			CHECK(!pthread_create(&threads[i], NULL, pass_by, &key));
		for (int i = 0; i < 10; i++)
			pthread_join(threads[i], NULL);
	}
	expect("pass_by", "inuse_objects", 0);
}

static SITE void site_from_jit(void)
{
	GOT(malloc(123), 123);
}

static SITE void run_jit(void)
{
	/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
	static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	memcpy(page, code, sizeof(code));
	CHECK(!mprotect(page, 4096, PROT_READ | PROT_EXEC));
	sprintf(path, "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	fprintf(map, "%lx 8 JS:*hot loop.js:1\n", (long)page);
	fclose(map);
	((void (*)(void (*)(void)))page)(site_from_jit);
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
	memset(GOT(malloc(1 << 30), 1 << 30), 1, 10 << 20);
}

static SITE char *site_hot(void)
{
	return memset(GOT(malloc(8 << 20), 8 << 20), 1, 8 << 20);
}

static SITE void site_cold(void)
{
	memset(GOT(malloc(6 << 20), 6 << 20), 1, 6 << 20);
}

static void hot_and_cold(void)
{
	char *shared =
		mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	time_t end = time(NULL) +
		     (getenv("MEMTRACE_SHRINK") ? 30 : 6); /* the debug kernel is slow */
	volatile char *hot;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	hot = site_hot();
	site_cold();
	memset(shared, 1, 4 << 20);
	while (time(NULL) < end) {
		for (int at = 0; at < 8 << 20; at += 4096)
			hot[at]++;
		usleep(100000);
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
