// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/* The C library's functions for mapping calls. */
#include "preload.h"

#include <errno.h>
#include <sys/mman.h>

/* Whatever their own types, these take and return words. */
typedef long (*mapping_function)(long, long, long, long, long, long);

static struct {
	mapping_function mmap, mmap64, munmap, mremap, brk, sbrk, shmat, shmdt;
	long (*syscall)(long number, long, long, long, long, long, long);
} next;

/* musl has only the one name. */
static mapping_function next_mmap64(void)
{
	if (!NEXT(mmap64))
		next.mmap64 = NEXT(mmap);
	return next.mmap64;
}

void mappings_start(void)
{
	(void)NEXT(mmap);
	next_mmap64();
	(void)NEXT(munmap);
	(void)NEXT(mremap);
	(void)NEXT(brk);
	(void)NEXT(sbrk);
	(void)NEXT(shmat);
	(void)NEXT(shmdt);
	(void)NEXT(syscall);
}

long map_privately(__u64 hint, size_t size)
{
	return long_system_call(SYS_mmap, (long)hint, (long)size, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* The callee is NULL for syscall(). */
long pass_on(const struct mapping_call *call)
{
	mapping_function function = call->callee;
	const long *arg = call->arg;

	if (function)
		return function(arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
	return next.syscall(call->number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

int error_of(const struct mapping_call *call __attribute__((unused)))
{
	return errno;
}

/* Under other names in C, since the headers declare these with their own types. */
#define DEFINE_WRAPPER(name, function, number)                                            \
	EXPORT long wrap_##name(long, long, long, long, long, long) __asm__(#name);       \
	long wrap_##name(long a, long b, long c, long d, long e, long f)                  \
	{                                                                                 \
		if (!is_mapping_followed(number, d))                                      \
			return (function)(a, b, c, d, e, f);                              \
		return (long)with_frame((void *)record_mapping(                           \
			&(struct mapping_call){ number, function, { a, b, c, d, e, f } }, \
			THIS_FRAME));                                                     \
	}

DEFINE_WRAPPER(mmap, NEXT(mmap), SYS_mmap)
DEFINE_WRAPPER(mmap64, next_mmap64(), SYS_mmap)
DEFINE_WRAPPER(munmap, NEXT(munmap), SYS_munmap)
DEFINE_WRAPPER(mremap, NEXT(mremap), SYS_mremap)
DEFINE_WRAPPER(brk, NEXT(brk), SYS_brk)
DEFINE_WRAPPER(sbrk, NEXT(sbrk), SYS_brk)
DEFINE_WRAPPER(shmat, NEXT(shmat), SYS_shmat)
DEFINE_WRAPPER(shmdt, NEXT(shmdt), SYS_shmdt)

static int lock_or_set_errno(int flags)
{
	long result = lock_all(flags);

	if (!result)
		return 0;
	errno = (int)-result;
	return -1;
}

EXPORT int mlockall(int flags)
{
	return lock_or_set_errno(flags);
}

/* Other libraries are relocated first, and their IFUNC resolvers run meanwhile. */
static inline bool is_relocated(void)
{
	static const void *volatile own_address = (const void *)&own_address;

	return own_address == &own_address;
}

/* errno cannot be reached yet. */
static long call_directly(long number, long a, long b, long c, long d, long e, long f)
{
	long result = long_system_call(number, a, b, c, d, e, f);

	return result < 0 ? -1 : result;
}

EXPORT long wrap_syscall(long number, long, long, long, long, long, long) __asm__("syscall");

/* Any other call must be a jump: after a clone() or a vfork(), this frame could not be returned through. */
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (mt_unlikely(!is_relocated()))
		return call_directly(number, a, b, c, d, e, f);
	(void)NEXT(syscall);
	note_seccomp(number, a, b, c);
	if (number == SYS_mlockall)
		return lock_or_set_errno((int)a);
	if (number == SYS_exit_group)
		announce_unseen_exit();
	if (number == SYS_execve || number == SYS_execveat) {
		announce_exec((const char *)(number == SYS_execve ? a : b));
		return exec_failed(next.syscall(number, a, b, c, d, e, f));
	}
	if (!maps_memory(number) || !is_mapping_followed(number, d))
		return next.syscall(number, a, b, c, d, e, f);
	return (long)with_frame((void *)record_mapping(
		&(struct mapping_call){ number, NULL, { a, b, c, d, e, f } }, THIS_FRAME));
}
