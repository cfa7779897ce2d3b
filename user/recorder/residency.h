/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events from a scan of a process's pages: its resident blocks by site, and the parts of its RSS. */
#ifndef RECORDER_RESIDENCY_H
#define RECORDER_RESIDENCY_H

#include "proc/pages.h"
#include "recorder/stream.h"

struct residency {
	struct page_tools tools;
	bool knows_blocks; /* the model has the heap's live blocks */
	u64 last_round; /* when the last scan of all processes began, or 0 */
	bool told_of_gap, told_of_growth;
};

/* @tid is a thread that has the process's memory. */
void put_residency(const struct stream *stream, struct residency *residency,
		   const struct process *process, u32 tid, struct page_history *history);

#endif
