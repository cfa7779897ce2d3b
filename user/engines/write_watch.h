/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which pages a process has written since a given moment: by soft-dirty bits, or else by
 * userfaultfd's write protection, which from Linux 6.7 never makes the writer wait.
 */
#ifndef ENGINES_WRITE_WATCH_H
#define ENGINES_WRITE_WATCH_H

#include "engines/pause.h"
#include "proc/pages.h"

/* Zeroed takes every page for written. */
struct write_watch {
	enum { WATCH_NONE, WATCH_SOFT_DIRTY, WATCH_PROTECTION } method;
	int userfaultfd;
};

/* It has no method if this kernel has none. It may change the process's memory, as a signal would. */
void write_watch_open(struct write_watch *watch, const struct page_tools *tools,
		      struct pause *pause);
/* Begin the period, while the process is paused. */
bool write_watch_reset(struct write_watch *watch, u32 tid, const struct areas *areas);
/* WATCH_PROTECTION's begins only with this, for each run of pages. The process may be running. */
void write_watch_protect(struct write_watch *watch, u64 start, u64 end);
/* @entry is from the page map. */
bool page_is_unwritten(const struct write_watch *watch, const struct area *area, u64 entry);
void write_watch_close(struct write_watch *watch);

#endif
