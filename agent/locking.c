// SPDX-License-Identifier: GPL-2.0-or-later OR MIT
/*
 * mlockall(). The kernel refuses it if all that is mapped would pass ulimit -l, which is often
 * less than the channel alone. So the program's own mappings are then locked one by one.
 */
#include "agent.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* The kernel may have merged the library's variables with the program's memory above them. */
static struct span programs_part(const struct mt_maps_line *line)
{
	const void *start = (const void *)line->start;
	/* The vsyscall page is listed too. */
	bool is_kernels = (__s64)line->start < 0;
	__u64 own_end = page_of(own_code.end + page_bytes() - 1);

	if (is_kernels || is_segment(start) || is_ring_area(start))
		return (struct span){};
	if (!span_holds(&own_code, line->start))
		return (struct span){ line->start, line->end };
	return own_end < line->end ? (struct span){ own_end, line->end } : (struct span){};
}

static bool add_size(const struct mt_maps_line *line, void *context)
{
	struct span part = programs_part(line);
	__u64 *size = context;

	*size += part.end - part.start;
	return false;
}

/* As mlockall() does, this passes over the pages that cannot be made resident. */
static bool lock_mapping(const struct mt_maps_line *line, void *context)
{
	struct span part = programs_part(line);
	const int *flags = context;

	if (part.end)
		system_call(SYS_mlock2, (long)part.start, (long)(part.end - part.start),
			    *flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0, 0);
	return false;
}

static long lock_all_but_ours(int flags)
{
	struct rlimit limit = {};
	__u64 size = 0;

	system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, (long)&limit);
	if (!visit_mappings(add_size, &size) || size > limit.rlim_cur)
		return -ENOMEM;
	visit_mappings(lock_mapping, &flags);
	return flags & MCL_FUTURE ? system_call(SYS_mlockall, flags & ~MCL_CURRENT, 0, 0, 0) : 0;
}

long lock_all(int flags)
{
	long result = system_call(SYS_mlockall, flags, 0, 0, 0);

	join();
	if (channel && !result)
		system_call(SYS_munlock, (long)channel, (long)mt_channel_bytes(channel->ring_bytes),
			    0, 0);
	if (channel && result == -ENOMEM)
		result = lock_all_but_ours(flags);
	return result;
}
