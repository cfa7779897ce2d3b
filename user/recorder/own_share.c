// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/own_share.h"
#include "proc/cgroups.h"
#include "proc/headroom.h"
#include "proc/hierarchies.h"

#include <unistd.h>

#define LARGE_SHARE_DIVISOR 4
/* The limits are read again when the reader has grown by one part in this. */
#define GROWTH_DIVISOR 16

static bool is_within(const char *cgroup, const char *ancestor)
{
	return cgroup && *cgroup && *ancestor && path_below(cgroup, ancestor);
}

u64 own_share_of(struct mt_text cgroup)
{
	autofree char *limited = printable(cgroup), *own = cgroup_of_thread(getpid());

	return is_within(own, limited) ? own_memory() : 0;
}

static bool has_traced_process(const struct model *model, const char *cgroup)
{
	map_for_each(entry, &model->running) {
		const struct process *process = entry->pointer;

		if (is_within(process->cgroup, cgroup))
			return true;
	}
	return false;
}

/* Returns whether it has. */
static bool tell_if_large(const struct stream *stream, const char *cgroup, u64 own)
{
	u64 limit = cgroup_usage(cgroup).limit;
	autofree char *text = NULL;

	if (!limit || own <= limit / LARGE_SHARE_DIVISOR ||
	    !has_traced_process(stream->model, cgroup))
		return false;
	text = format(
		"fxtread itself took over a quarter of the %s that it shared with the job in the cgroup %s; %srecord from outside that",
		size_text(limit).text, cgroup,
		sampling_would_spare(stream->model, own) ? "add --sample-bytes 512K, or " : "");
	put_notice(stream->sink, *stream->now, false, text);
	return true;
}

void own_share_check(struct own_share *share, const struct stream *stream, u64 own)
{
	autofree char *cgroup = NULL;
	char *slash;

	if (share->was_told || own <= share->checked + share->checked / GROWTH_DIVISOR ||
	    stream->model->recording.flags & MT_TRACE_MACHINE)
		return;
	share->checked = own;
	cgroup = cgroup_of_thread(getpid());
	for (slash = cgroup ? strrchr(cgroup, '/') : NULL; slash; slash = strrchr(cgroup, '/')) {
		share->was_told = tell_if_large(stream, cgroup, own);
		if (share->was_told)
			return;
		*slash = '\0';
	}
	/* In a container, the root has the limit. */
	share->was_told = tell_if_large(stream, "/", own);
}
