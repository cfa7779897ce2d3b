// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Programs that are hard to attach to. Each mode creates "ready", and does its booked work once
 * "go" exists. The functions in assembly are pools, whose first argument is a size.
 */
#include "arch/cpu.h"
#include "ledger.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define NR_CALLS 10
#define BLOCK_BYTES 100
/* CLONE_NEWTIME, which older headers lack. */
#define NEW_TIME_NAMESPACE 0x80
#define SCANNED_BYTES (16 * MIB)

extern "C" {
/* Each returns its second argument. */
char *pool_faults(long size, char *page);
char *pool_scans(long size, char *bytes, long unused, long count);
char *pool_loops(long size, char *block);
char *pool_lands(long size, char *block);
/* Calls pool_lands() with a value in each scratch register, and returns how many have changed. */
long count_changed_registers(long size, char *block);
}

/* clang-format off */
__asm__(".macro function name\n"
	"	.balign 16\n"
	"	.globl \\name\n"
	"	.type \\name, @function\n"
	"\\name:	.cfi_startproc\n"
	".endm\n"
	".macro end name\n"
	"	ret\n"
	"	.cfi_endproc\n"
	"	.size \\name, . - \\name\n"
	".endm\n"
	".text\n"
	AWKWARD_POOLS);
/* clang-format on */

static char blocks[NR_CALLS][BLOCK_BYTES];
static char *guarded_page;

static void book_pool_calls(const char *function)
{
	expect(function, "pool_alloc_space", NR_CALLS * BLOCK_BYTES);
}

extern "C" SITE void site_keeps(void)
{
	for (int i = 0; i < NR_CALLS; i++)
		ALLOCATED(malloc(BLOCK_BYTES), BLOCK_BYTES);
}

static void wait_in_handler(int)
{
	rendezvous("ready", "go");
	CHECK(!mprotect(guarded_page, PAGE, READ_WRITE));
}

/* The attach comes while a signal's frame leads back into the first bytes of the pool. */
extern "C" SITE void site_signal_frame(void)
{
	static char other_stack[64 * KIB];
	stack_t stack = { other_stack, 0, sizeof(other_stack) };
	struct sigaction action = {};

	guarded_page = (char *)PRIVATE_MAPPING(PAGE, PROT_NONE);
	action.sa_handler = wait_in_handler;
	action.sa_flags = SA_ONSTACK;
	CHECK(!sigaltstack(&stack, nullptr) && !sigaction(SIGSEGV, &action, nullptr));
	/* On arm64 this call resumes at the jump, and so is recorded. */
	CHECK(pool_faults(0, guarded_page) == guarded_page);
	for (auto *block : blocks)
		CHECK(pool_faults(BLOCK_BYTES, block) == block);
	book_pool_calls(__func__);
}

static std::atomic<bool> stops_scanning;

static void *scan(void *)
{
	char *bytes = (char *)PRIVATE_MAPPING(SCANNED_BYTES + 1, PROT_READ);

	while (!stops_scanning)
		CHECK(pool_scans(0, bytes, 0, SCANNED_BYTES) == bytes);
	return nullptr;
}

/* The other thread spends nearly all its time there. */
extern "C" SITE void site_thread_inside(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, nullptr, scan, nullptr));
	rendezvous("ready", "go");
	stops_scanning = true;
	pthread_join(thread, nullptr);
	for (auto *block : blocks)
		CHECK(pool_scans(BLOCK_BYTES, block, 0, 1) == block);
	book_pool_calls(__func__);
}

static void branch_inside(void)
{
	rendezvous("ready", "go");
	CHECK(pool_loops(BLOCK_BYTES, blocks[0]) == blocks[0]);
}

static void registers(void)
{
	rendezvous("ready", "go");
	for (auto *block : blocks)
		CHECK(!count_changed_registers(BLOCK_BYTES, block));
	book_pool_calls("count_changed_registers");
}

extern "C" SITE char *pool_takes_many(long size, double half, long a, long b, long c, long d,
				      long e, long f, char *block)
{
	CHECK(size == BLOCK_BYTES && half == 0.5 && a + b + c + d + e == 15 && f == 6);
	return block;
}

extern "C" SITE void site_many_arguments(void)
{
	rendezvous("ready", "go");
	for (auto *block : blocks)
		CHECK(pool_takes_many(BLOCK_BYTES, 0.5, 1, 2, 3, 4, 5, 6, block) == block);
	book_pool_calls(__func__);
}

extern "C" SITE char *pool_throws(long size, char *block)
{
	if (!size)
		rendezvous("inside", "throw");
	if (size != BLOCK_BYTES)
		throw size;
	return block;
}

static bool throws(long size)
{
	try {
		pool_throws(size, nullptr);
	} catch (long thrown) {
		return thrown == size;
	}
	return false;
}

/* The last exception leaves a call that began while the recording was on. */
extern "C" SITE void site_exceptions(void)
{
	rendezvous("ready", "go");
	for (auto *block : blocks)
		CHECK(throws(1) && pool_throws(BLOCK_BYTES, block) == block);
	CHECK(throws(0));
	book_pool_calls(__func__);
}

static void keep_after_filter(unsigned int forbidden)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, forbidden, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT_OF(rules), rules };

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
	rendezvous("ready", "go");
	site_keeps();
}

/* Its first call after the attach moves the break. */
extern "C" SITE void site_first_call(void)
{
	rendezvous("ready", "go");
	CHECK(sbrk(PAGE) != (void *)-1);
	site_keeps();
}

static int keep_and_exit(void *)
{
	site_keeps();
	print_ledger();
	_exit(0);
}

static void await_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && !status);
}

/* With a clock that is a day ahead. */
static void new_namespaces(void)
{
	static char stack[256 * KIB];
	const char offsets[] = "monotonic 86400 0";
	int fd;

	rendezvous("ready", "go");
	CHECK(clone(keep_and_exit, stack + sizeof(stack), CLONE_NEWPID | SIGCHLD, nullptr) > 0);
	await_child();
	CHECK(!unshare(NEW_TIME_NAMESPACE));
	fd = open("/proc/self/timens_offsets", O_WRONLY);
	CHECK(write(fd, offsets, strlen(offsets)) > 0);
	if (!fork())
		keep_and_exit(nullptr);
	await_child();
	site_keeps();
}

/* As root, whom the caller could reach through an agent. */
static void start_as_root(void)
{
	CHECK(!setuid(0));
	if (!fork()) {
		execl("/bin/sh", "sh", "-c", "sleep 3; grep -c memtrace /proc/$$/maps >&2; true",
		      nullptr);
		CHECK(false);
	}
	await_child();
}

/* Any process can write records with another's pid. */
static void forge_records(void)
{
	char line[MAX_LINE_BYTES], *variables = nullptr, *end = nullptr;
	FILE *maps = fopen("/proc/self/maps", "r");
	const int own = getpid(), other = (int)parse_number(getenv("OTHER") ?: "0");
	int nr_forged = 0;

	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, " rw-p ") || !strstr(line, "libmemtrace-inline"))
			continue;
		variables = (char *)strtoul(line, &end, 16);
		end = (char *)strtoul(end + 1, nullptr, 16);
		for (int *word = (int *)variables; word < (int *)end; word++)
			if (*word == own)
				*word = other;
	}
	/* The process's own page has no name, and lies among the variables. */
	rewind(maps);
	for (bool follows = false; fgets(line, sizeof(line), maps);
	     follows = strstr(line, "libmemtrace-inline")) {
		int *word = (int *)strtoul(line, nullptr, 16);

		if (follows && strstr(line, " rw-p ") && *word == own) {
			*word = other;
			nr_forged++;
		}
	}
	CHECK(nr_forged);
	run_threads(
		1, [](void *) { return use(malloc(1)); }, nullptr);
	rendezvous("ready", "go");
}

static void plain(void)
{
	rendezvous("ready", "go");
	site_keeps();
}

/* As the stacks and arenas of many threads may. The kernel fills the highest holes first. */
static void crowd_the_libraries(void)
{
	void *floor = PRIVATE_MAPPING(2 * GIB, PROT_NONE), *page;

	CHECK(floor != MAP_FAILED);
	do {
		page = PRIVATE_MAPPING(PAGE, PROT_NONE);
		CHECK(page != MAP_FAILED);
	} while (page > floor);
	plain();
}

extern "C" SITE void site_late_allocator(void)
{
	void *library = dlopen("libmimalloc.so.2", RTLD_NOW);
	auto *allocate = (void *(*)(size_t))dlsym(library, "mi_malloc");

	ALLOCATED(allocate(BLOCK_BYTES), BLOCK_BYTES);
}

static void *keep_in_thread(void *)
{
	site_keeps();
	return nullptr;
}

/* After the attach: a thread, a child that execs, and a library with an allocator. */
static void family(void)
{
	rendezvous("ready", "go");
	run_threads(1, keep_in_thread, nullptr);
	if (!fork()) {
		execl("/proc/self/exe", "awkward", "late_allocator", nullptr);
		CHECK(false);
	}
	await_child();
}

/* By an instruction of its own, as Go does. */
static void unseen_exec(void)
{
	const char *const words[] = { "awkward", "slow", nullptr };

	rendezvous("ready", "go");
	bare_execve("/proc/self/exe", (char **)words, environ);
	CHECK(false);
}

static bool is_under_ptrace(pid_t pid)
{
	char path[64], text[MAX_LINE_BYTES] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY);
	CHECK(read(fd, text, sizeof(text) - 1) > 0 && !close(fd));
	return strstr(text, ") t ");
}

/* A child signals it while the attach has it stopped, or failing that, afterwards. */
static void signal_in_stop(bool uses_epoll)
{
	const int timeout_ms = 60000;
	struct epoll_event event;

	signal(SIGUSR1, [](int) {});
	if (!fork()) {
		sleep_ms(200);
		create_file("ready");
		while (!is_under_ptrace(getppid()) && !file_exists("go"))
			continue;
		_exit(kill(getppid(), SIGUSR1));
	}
	if (uses_epoll)
		CHECK(epoll_wait(epoll_create1(0), &event, 1, timeout_ms) == -1 && errno == EINTR);
	else
		CHECK(poll(nullptr, 0, timeout_ms) == -1 && errno == EINTR);
	while (!file_exists("go"))
		sleep_ms(10);
	site_keeps();
}

static void slow(void)
{
	rendezvous("started", "attached");
	site_keeps();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "plain", plain },
		{ "crowded", crowd_the_libraries },
		{ "signal_frame", site_signal_frame },
		{ "thread_inside", site_thread_inside },
		{ "branch_inside", branch_inside },
		{ "registers", registers },
		{ "many_arguments", site_many_arguments },
		{ "exceptions", site_exceptions },
		{ "mild_filter", [] { keep_after_filter(SYS_restart_syscall); } },
		{ "harsh_filter", [] { keep_after_filter(SYS_mremap); } },
		{ "first_call", site_first_call },
		{ "new_namespaces", new_namespaces },
		{ "start_as_root", start_as_root },
		{ "forge_records", forge_records },
		{ "family", family },
		{ "late_allocator", site_late_allocator },
		{ "unseen_exec", unseen_exec },
		{ "signal_in_epoll", [] { signal_in_stop(true); } },
		{ "signal_in_poll", [] { signal_in_stop(false); } },
		{ "slow", slow },
		{},
	};

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	return run_mode(modes, argc, argv);
}
