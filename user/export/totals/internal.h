/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files that write a trace without events. */
#ifndef EXPORT_TOTALS_INTERNAL_H
#define EXPORT_TOTALS_INTERNAL_H

#include "export/totals.h"

/* A process, as far as the trace has got. */
struct written_process {
	u32 pid; /* in the trace; see choose_pids() */
	bool is_open; /* it has begun there, and has not had its totals */
	bool has_moved; /* in the moment that is being written */
	u64 heap, mapped;
	u64 rss[NR_SERIES]; /* of the series that go by process */
};

struct totals_writer {
	const struct history *history;
	const struct model *model;
	struct sink *sink;
	u64 time; /* of the records that follow */
	struct written_process *processes; /* by index */
	struct mt_group *cgroups; /* likewise */
};

/* The changes of one moment, for the processes that are open. */
int write_levels(struct totals_writer *writer, const struct history_moment *moment);

#endif
