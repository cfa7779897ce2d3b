// SPDX-License-Identifier: GPL-2.0-or-later
/* Preloaded into a reader: it is killed just before its $LAST_STEP-th change to another process. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/types.h>

#define PEEK_TEXT 1

long syscall(long number, ...);
long ptrace(int request, int pid, void *address, void *data);
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset);

static void take_step(void)
{
	static long nr_steps;

	if (++nr_steps == strtol(getenv("LAST_STEP") ?: "0", NULL, 10))
		raise(SIGKILL);
}

long ptrace(int request, int pid, void *address, void *data)
{
	long word;

	/* The C library returns this word, where the kernel stores it. */
	if (request == PEEK_TEXT)
		return syscall(SYS_ptrace, request, pid, address, &word) ?: word;
	take_step();
	return syscall(SYS_ptrace, request, pid, address, data);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	take_step();
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
