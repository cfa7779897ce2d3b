// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: miscounts MODE: calls that a reader could easily count wrongly, or miss. */
#include "arch/cpu.h"
#include "ledger.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define TURNS 2000
/* Two tids that differ by a multiple of this meet in any small table. */
#define TID_DISTANCE 256
#define REQUESTS 5000
#define REQUEST_BYTES 600000
#define BUSY_THREADS 8
#define BUSY_PAIRS 100000
#define NOBODY 65534
#define LOCK_LIMIT (6 * MIB)
#define CANCELLED_CHILDREN 10
/* More than posix_memalign() has on the stack, and than lie before the call of it. */
#define FRAME_WORDS 8
#define FUNCTION_BYTES 64

static pthread_barrier_t barrier;
static _Atomic int has_partner;

static SITE void site_turns(void)
{
	for (int i = 0; i < TURNS; i++) {
		void *block = ALLOCATED(malloc(64), 64);

		pthread_barrier_wait(&barrier);
		free(block);
		FREED(64);
		pthread_barrier_wait(&barrier);
	}
}

static void *try_to_partner(void *unused)
{
	has_partner = (gettid() - getpid()) % TID_DISTANCE == 0;
	pthread_barrier_wait(&barrier);
	if (has_partner)
		site_turns();
	return unused;
}

/* Each frees its block only after the other has allocated. */
static void turns(void)
{
	pthread_t thread;

	CHECK(pthread_barrier_init(&barrier, NULL, 2) == 0);
	while (!has_partner) {
		CHECK(pthread_create(&thread, NULL, try_to_partner, NULL) == 0);
		pthread_barrier_wait(&barrier);
		if (has_partner)
			site_turns();
		CHECK(pthread_join(thread, NULL) == 0);
	}
}

static SITE void *site_request(void *unused)
{
	free(ALLOCATED(malloc(REQUEST_BYTES), REQUEST_BYTES));
	FREED(REQUEST_BYTES);
	return unused;
}

static void requests(void)
{
	for (int i = 0; i < REQUESTS; i++)
		run_threads(1, site_request, NULL);
}

/* One caller and one address, so the stack's addresses are the same for each name. */
static SITE void run_generated(void *code, const char *name, long size)
{
	void *(*function)(long, void *) = write_caller(code);
	char path[64], line[64];
	int length =
		snprintf(line, sizeof(line), "%lx %zx %s\n", (long)code, sizeof(caller_code), name);
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
	CHECK(write(fd, line, length) == length && close(fd) == 0);
	book_block(name, function(size, malloc), size);
}

static void reused_code(void)
{
	static const char *const names[] = { "old_function", "new_function" };
	void *code = PRIVATE_MAPPING(PAGE, READ_WRITE | PROT_EXEC);
	volatile long count = COUNT_OF(names);

	print_fact("pid", getpid());
	for (long i = 0; i < count; i++) {
		run_generated(code, names[i], 1000 << i);
		rendezvous(names[i], i ? "seen_new" : "seen_old");
	}
}

/* The child gets no environment. $HOW says which way it takes. */
static void exec(void)
{
	char *words[] = { "true", NULL }, *nothing[] = { NULL };
	const char *how = getenv("HOW"), *path = "/bin/true";
	int status;

	CHECK(how);
	if (!fork()) {
		if (!strcmp(how, "execveat"))
			execveat(AT_FDCWD, path, words, nothing, 0);
		else if (!strcmp(how, "syscall"))
			syscall(SYS_execve, path, words, nothing);
		else
			bare_execve(path, words, nothing);
		_exit(1);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static SITE void *site_busy(void *unused)
{
	for (long i = 0; i < BUSY_PAIRS; i++)
		free(use(malloc(64)));
	book(__func__, ALLOC_OBJECTS, BUSY_PAIRS);
	book(__func__, ALLOC_SPACE, 64 * BUSY_PAIRS);
	return unused;
}

/* Those threads need more rings than a process starts with. */
static void sandboxed(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_shmat, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(rules), rules };

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
	run_threads(BUSY_THREADS, site_busy, NULL);
}

/* The library is so large that its rows come in a segment of their own, which root has made. */
static SITE void site_demoted(void)
{
	char *(*copy)(const char *text, const char *file, int line);

	CHECK(setuid(NOBODY) == 0);
	copy = dlsym(dlopen("libcrypto.so.3", RTLD_NOW), "CRYPTO_strdup");
	CHECK(copy && use(copy("four", "", 0)));
}

static SITE void site_interrupted(void);

static void **locked_page;

static void look_for_return_address(int number __attribute__((unused)),
				    siginfo_t *info __attribute__((unused)), void *context)
{
	const unsigned long *stack = interrupted_sp(context);
	int is_there = 0;

	for (int i = 0; i < FRAME_WORDS; i++)
		if (stack[i] - (unsigned long)site_interrupted < FUNCTION_BYTES)
			is_there = 1;
	print_fact("is_replaced", !is_there);
	CHECK(mprotect(locked_page, PAGE, READ_WRITE) == 0);
}

/* The allocator faults as it stores its result. A shadow stack would have the true return address. */
static void site_interrupted(void)
{
	CHECK(posix_memalign(locked_page, 64, 100) == 0);
	ALLOCATED(*locked_page, 100);
}

static void interrupted(void)
{
	struct sigaction action = { .sa_sigaction = look_for_return_address,
				    .sa_flags = SA_SIGINFO };

	locked_page = PRIVATE_MAPPING(PAGE, PROT_NONE);
	CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
	site_interrupted();
}

/* The limit has room for the program, but not for the agent too. */
static SITE void site_locked(void)
{
	char status[4096] = "";

	CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LOCK_LIMIT, LOCK_LIMIT }) == 0);
	CHECK(getuid() || setuid(NOBODY) == 0);
	CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	ALLOCATED(malloc(MIB), MIB);
	CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof(status) - 1) > 0);
	print_fact("locked_kib", parse_number(strstr(status, "VmLck:") + strlen("VmLck:")));
}

/* Most are killed between their exec and the start of any library. */
static void cancelled(void)
{
	char *words[] = { "sleep", "100", NULL };
	pid_t child;

	for (int i = 0; i < CANCELLED_CHILDREN; i++) {
		CHECK(posix_spawnp(&child, "sleep", NULL, NULL, words, environ) == 0);
		CHECK(kill(child, SIGTERM) == 0 && waitpid(child, NULL, 0) == child);
	}
}

static void footprint(void)
{
	char status[4096] = "";

	run_threads(BUSY_THREADS / 2, site_busy, NULL);
	CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof(status) - 1) > 0);
	print_fact("peak_kib", parse_number(strstr(status, "VmPeak:") + strlen("VmPeak:")));
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "turns", turns },
		{ "requests", requests },
		{ "reused-code", reused_code },
		{ "exec", exec },
		{ "sandboxed", sandboxed },
		{ "demoted", site_demoted },
		{ "footprint", footprint },
		{ "locked", site_locked },
		{ "cancelled", cancelled },
		{ "interrupted", interrupted },
		{},
	};

	return run_mode(modes, argc, argv);
}
