/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events from a scan of a process's pages: its touched bytes by site, and its books. */
#ifndef RECORDER_RESIDENCY_H
#define RECORDER_RESIDENCY_H

#include "engines/pause.h"
#include "proc/pages.h"
#include "recorder/stream.h"

/* For the whole recording. */
struct residency {
	struct page_tools tools;
	bool knows_blocks; /* the model has the heap's live blocks */
	u64 last_round; /* when the last scan of all processes began, or 0 */
	bool told_of_gap, told_of_growth, told_of_guess;
	struct pause *pause; /* of the process that is held, or NULL; it is ended with the hold */
	struct map memory_devices;
	struct map bss_sizes; /* by file */
	struct map allocator_names; /* by object */

	/* Of the processes that have been scanned since residency_begin_round(). */
	struct books together;
	struct map shared_hugetlb;
};

/* What one scan of an address space leaves for the next. Zeroed is empty. */
struct scan_history {
	struct page_history pages;
	unsigned int unexplained_scans, overfull_scans; /* in a row */
};

struct scan_request {
	const struct process *process;
	u32 tid; /* a thread that has its memory */
	const char *status; /* that thread's, from /proc */
	struct scan_history *history;
	u64 held_until; /* or 0. Up to then it waits, and the model has all that it did */
};

int residency_open(struct residency *residency, u64 idle_time);
void residency_free(struct residency *residency);
void put_residency(const struct stream *stream, struct residency *residency,
		   const struct scan_request *request);
/* Shares add up only if they are read at one time. */
void residency_begin_round(struct residency *residency);
void residency_end_round(const struct stream *stream, struct residency *residency);

#endif
