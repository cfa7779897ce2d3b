// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: families MODE: the ways in which processes come and go. */
#include "ledger.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

static char *self_as_leaf[] = { "/proc/self/exe", "leaf", NULL };

static SITE void site_leaf(void)
{
	ALLOCATED(malloc(321), 321);
}

/* Any stop or continuation, as a debugger's hold would cause, fails this. */
static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, WUNTRACED | WCONTINUED) == child);
	CHECK(status == 0);
}

/* The parent prints its own accounts, so this copy of them is dropped. */
static void leaf_and_exit(void)
{
	memset(ledger, 0, sizeof(ledger));
	site_leaf();
	print_ledger();
	_exit(0);
}

static SITE void site_parent(void)
{
	void *block = ALLOCATED(malloc(1000), 1000);
	pid_t child = fork();

	if (!child) {
		free(block);
		leaf_and_exit();
	}
	reap(child);
}

/* NOLINTBEGIN(clang-analyzer-unix.Vfork) */
static SITE void site_vfork(void)
{
	static void *block;
	pid_t child = vfork();

	if (!child) {
		block = ALLOCATED(malloc(50), 50);
		execv(self_as_leaf[0], self_as_leaf);
		_exit(1);
	}
	reap(child);
	free(block);
	FREED(50);
}
/* NOLINTEND(clang-analyzer-unix.Vfork) */

/* LEAF may name another build of this program. */
static void spawn(void)
{
	const char *program = getenv("LEAF") ?: self_as_leaf[0];
	pid_t child;

	CHECK(!posix_spawnp(&child, program, NULL, NULL, self_as_leaf, environ));
	reap(child);
}

static void become_daemon(void)
{
	CHECK(!daemon(1, 1));
	sleep_ms(500);
	site_leaf();
}

static void *exec_leaf(void *unused)
{
	execv(self_as_leaf[0], self_as_leaf);
	return unused;
}

static void thread_execs(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, exec_leaf, NULL));
	pause();
}

static void *outlive_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	sleep_ms(300);
	leaf_and_exit();
	return NULL;
}

static void main_exits_first(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, outlive_main, (void *)pthread_self()));
	pthread_exit(NULL);
}

static void reuse_pid(void)
{
	int last_pid = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
	pid_t child, first = 0;

	for (int i = 0; i < 3; i++) {
		child = fork();
		if (!child)
			leaf_and_exit();
		reap(child);
		if (i == 0)
			first = child;
		CHECK(child == first);
		CHECK(dprintf(last_pid, "%d", first - 1) > 0);
		lseek(last_pid, 0, SEEK_SET);
	}
}

static void shell(void)
{
	CHECK(!system("families leaf"));
	execlp("families", "families", "leaf", NULL);
}

static void *early_block;

static SITE __attribute__((constructor)) void site_constructor(void)
{
	if (getenv("ALLOCATE_OUTSIDE_MAIN"))
		early_block = use(malloc(11));
}

static SITE __attribute__((destructor)) void site_destructor(void)
{
	if (!early_block)
		return;
	free(early_block);
	use(malloc(12));
	expect("site_constructor", "alloc_space", 11);
	expect("site_constructor", "inuse_space", 0);
	expect("site_destructor", "inuse_space", 12);
}

static void destructors(void)
{
	setenv("ALLOCATE_OUTSIDE_MAIN", "1", 1);
	spawn();
}

static void later(void)
{
	rendezvous("ready", "go");
	site_leaf();
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "leaf", site_leaf },
		{ "fork", site_parent },
		{ "vfork", site_vfork },
		{ "spawn", spawn },
		{ "daemon", become_daemon },
		{ "thread_execs", thread_execs },
		{ "main_exits_first", main_exits_first },
		{ "reuse_pid", reuse_pid },
		{ "shell", shell },
		{ "destructors", destructors },
		{ "later", later },
		{},
	};

	return run_mode(modes, argc, argv);
}
