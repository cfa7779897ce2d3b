// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* Connecting to the reader as a program starts, and following its forks and its exit. */
#include "preload.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((used)) __thread struct thread own_thread;

static bool tells_of_exit;

__u64 first_stack_top(void)
{
	return getauxval(AT_RANDOM);
}

__u64 thread_stack_top(void)
{
	return (__u64)&self;
}

bool enter_namespaces(void)
{
	return false;
}

void leave_recording(void)
{
	channel = NULL;
}

/* Otherwise its exit would pass for that of a program which it ran unseen. */
void child_has_begun(void)
{
	if (!tells_of_exit)
		announce_unseen_exit();
}

/* Another library, such as libfaketime, may replace the C library's clock, but not the vDSO's. */
static bool take_clock(const struct library *library, void *unused __attribute__((unused)))
{
	void *function = find_in(library, MT_VDSO_CLOCK);

	if (function)
		read_clock = function;
	return function;
}

static struct mt_channel *connect_to_reader(void)
{
	const char *id = getenv(MT_CHANNEL_VARIABLE);
	struct mt_channel *found;
	__u64 segment;
	long address;

	/* From glibc 2.38, strtol() stands for a function that older ones lack. */
	if (!id || !mt_take_number(&id, 10, '\0', &segment))
		return NULL;
	address = system_call(SYS_shmat, (long)segment, 0, 0, 0);
	if (address < 0)
		return NULL;
	found = (void *)address;
	time_namespace = own_namespace(TIME_NAMESPACE);
	if (found->magic == MT_CHANNEL_MAGIC && mt_channel_reader(found) &&
	    found->pid_namespace == own_namespace("/proc/self/ns/pid") &&
	    found->time_namespace == time_namespace)
		return found;
	system_call(SYS_shmdt, address, 0, 0, 0);
	return NULL;
}

static void begin_recording(void)
{
	madvise(channel, mt_channel_bytes(channel->ring_bytes), MADV_DONTDUMP);
	find_first_rings(channel);
	read_clock = clock_gettime;
	each_library(take_clock, NULL);
	begin_program((const char *)getauxval(AT_EXECFN));
	loader_start();
	heap_connect();
	process->is_starting = false;
}

/* At the first call of the allocator, or at the latest from the constructor. No thread runs yet. */
void start(void)
{
	static struct process page;
	static bool started;
	int saved_errno = errno;

	heap_start();
	/* The loader can allocate before the C library has an environment. */
	if (started || !environ)
		return;
	started = true;
	execs_start();
	mappings_start();
	segments_start();
	process = &page;
	if (!system_call(SYS_madvise, (long)process, sizeof(*process), MADV_WIPEONFORK, 0))
		channel = connect_to_reader();
	if (channel)
		begin_recording();
	errno = saved_errno;
}

static void finish_loaded(int status)
{
	if (join() && own_pid() == process->pid)
		loader_finish();
	finish(status);
}

static void finish_at_exit(int status, void *unused __attribute__((unused)))
{
	finish_loaded(status);
}

EXPORT void _exit(int status)
{
	finish_loaded(status);
	for (;;)
		system_call(SYS_exit_group, status, 0, 0, 0);
}

EXPORT void _Exit(int status)
{
	_exit(status);
}

static void on_fork(void)
{
	join();
}

/*
 * The library is linked to be initialized first, so that it can patch allocators that others'
 * constructors call. So glibc has yet to set environ, and gives the environment here.
 *
 * This also comes before the C library registers the running of destructors, so
 * finish() comes after them. musl lacks both functions, so neither is linked, and gives
 * a constructor no arguments.
 */
static __attribute__((constructor)) void construct(int argc __attribute__((unused)),
						   char **argv __attribute__((unused)),
						   char **environment)
{
	int (*at_fork)(void *, void *, void (*)(void), void *);
	int (*at_exit)(void (*)(int, void *), void *);

	heap_start();
	at_exit = find_in(&c_library, "on_exit");
	at_fork = find_in(&c_library, "__register_atfork");
	if (!environ && at_fork)
		environ = environment;
	start();
	tells_of_exit = at_exit;
	if (channel && at_exit)
		at_exit(finish_at_exit, NULL);
	if (channel && at_fork)
		at_fork(NULL, NULL, on_fork, NULL);
}
