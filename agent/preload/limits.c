// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * The channel takes some megabytes of address space. So that a program which is
 * limited in that, as by ulimit -v, has what it would untraced, the limit is set so much
 * higher than it asks for, and reads as so much lower.
 */
#include "preload.h"

#include <errno.h>
#include <sys/resource.h>

static rlim_t raised(rlim_t limit, __u64 bytes)
{
	return limit > RLIM_INFINITY - bytes ? RLIM_INFINITY : limit + bytes;
}

static rlim_t lowered(rlim_t limit, __u64 bytes)
{
	return limit == RLIM_INFINITY || limit < bytes ? limit : limit - bytes;
}

/* A hard limit cannot go up, and one from outside the recording has no allowance in it. */
static void add_allowance(struct rlimit *limit, __u64 bytes)
{
	struct rlimit now = { RLIM_INFINITY, RLIM_INFINITY };
	bool is_allowed;

	system_call(SYS_prlimit64, 0, RLIMIT_AS, 0, (long)&now);
	is_allowed = limit->rlim_cur <= limit->rlim_max && limit->rlim_max <= now.rlim_max;
	limit->rlim_cur = raised(limit->rlim_cur, bytes);
	limit->rlim_max = raised(limit->rlim_max, bytes);
	if (is_allowed && limit->rlim_max > now.rlim_max)
		limit->rlim_max = now.rlim_max;
	if (is_allowed && limit->rlim_cur > now.rlim_max)
		limit->rlim_cur = now.rlim_max;
}

static int change_limit(pid_t pid, int resource, const struct rlimit *new, struct rlimit *old)
{
	bool is_own = !pid || pid == system_call(SYS_getpid, 0, 0, 0, 0);
	__u64 ours = channel && is_own && resource == RLIMIT_AS ? channel->address_space : 0;
	struct rlimit real;
	long result;

	if (ours && new) {
		real = *new;
		add_allowance(&real, ours);
		new = &real;
		if (real.rlim_cur != RLIM_INFINITY)
			store(channel->has_raised_limit, true);
	}
	result = system_call(SYS_prlimit64, pid, resource, (long)new, (long)old);
	if (result) {
		errno = (int)-result;
		return -1;
	}
	if (ours && old)
		*old = (struct rlimit){ lowered(old->rlim_cur, ours),
					lowered(old->rlim_max, ours) };
	return 0;
}

/* The structures of the two sets of names are the same. */
#define DEFINE_LIMIT_CALLS(suffix)                                                               \
	EXPORT int getrlimit##suffix(__rlimit_resource_t resource, struct rlimit##suffix *old)   \
	{                                                                                        \
		return change_limit(0, resource, NULL, (void *)old);                             \
	}                                                                                        \
                                                                                                 \
	EXPORT int setrlimit##suffix(__rlimit_resource_t resource,                               \
				     const struct rlimit##suffix *new)                           \
	{                                                                                        \
		return change_limit(0, resource, (const void *)new, NULL);                       \
	}                                                                                        \
                                                                                                 \
	EXPORT int prlimit##suffix(pid_t pid, enum __rlimit_resource resource,                   \
				   const struct rlimit##suffix *new, struct rlimit##suffix *old) \
	{                                                                                        \
		return change_limit(pid, resource, (const void *)new, (void *)old);              \
	}

DEFINE_LIMIT_CALLS()
DEFINE_LIMIT_CALLS(64)
