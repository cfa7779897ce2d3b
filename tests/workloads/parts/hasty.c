// SPDX-License-Identifier: GPL-2.0-or-later
/* A library that gets to work before the agent has been relocated or started. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has_a_pid(void)
{
	return 1;
}

static __attribute__((used)) int (*choose(void))(void)
{
	return syscall(SYS_getpid) > 0 ? has_a_pid : NULL;
}

static int chosen(void) __attribute__((ifunc("choose")));

/* This call goes through symbol lookup, and so back to whatever stands in front. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return mmap64(address, size, protection, flags, fd, offset);
}

static __attribute__((constructor)) void start(void)
{
	if (!chosen() || !dlopen("libkeeper.so", RTLD_NOW | RTLD_DEEPBIND))
		abort();
}
