/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One reading of one process's pages. scan.c finds where its blocks lie, breakdown.c puts each
 * byte in the part that parts.c names, untraced.c judges the result, and residency.c sends it on.
 */
#ifndef RECORDER_SCAN_H
#define RECORDER_SCAN_H

#include "recorder/residency.h"

/* What was found of one site of the model. */
struct scanned_site {
	u32 index;
	u64 touched, idle, pinned, swapped; /* of its live blocks */
	u64 touched_mapped; /* of its direct mappings */
	u64 anonymous; /* of that, in private ones with no file */
	u64 nr_mappings, largest_mapping; /* of those */
};

/* Some of a live block, in an area so large and sparse that its page map was not read. */
struct unread_block {
	u32 site;
	const struct area *area;
	u64 size;
};

struct scan {
	const struct stream *stream;
	struct residency *residency;
	const struct process *process;
	struct areas areas;
	struct page_scan pages;
	u64 dense_bytes; /* an area may be this much larger than its pages warrant, and be read */
	u64 sparse_budget; /* how many more addresses may be read in sparse areas */

	VEC(struct scanned_site) sites;
	struct map positions; /* in @sites, from 1, by the site's index */
	VEC(struct unread_block) unread_blocks;

	u64 read_at; /* when its areas and their page map had been read */
	u64 peak_rss; /* the kernel's */
	struct books books;
	struct books shares; /* the same parts, in proportion */
	u64 asked_for; /* of the heap and retained parts, what only a call can have made resident */
	u64 vanished; /* resident by smaps, but not by the page map that was read just after */
	bool has_guessed; /* how a sparse area's pages divide among its sites */
	bool heap_grew; /* since the soft-dirty bits were cleared, which sets all of them */
};

/* The bytes of an area that lie in one recorded mapping, or between two. */
struct stretch {
	const struct area *area;
	const struct range *mapping; /* or NULL */
	u64 start, end;
	bool is_static;
	bool is_unread;
	struct page_tally tally;
	enum mt_part part; /* of its bytes that are in no live block */
};

/* scan.c */
/* Returns false if the process has gone. Otherwise scan_end() and then scan_free() follow. */
bool scan_begin(struct scan *scan, u32 tid, struct page_history *history);
/* Read all that the rest of the scan could ask of the process, unless that is too much to read. */
bool scan_read_ahead(struct scan *scan);
void scan_blocks(struct scan *scan);
void scan_end(struct scan *scan);
void scan_free(struct scan *scan);
/* Valid until the next call. */
struct scanned_site *scan_site(struct scan *scan, u32 index);
/* Whether the page map of @size bytes of @area is to be read. If so, it counts as having been. */
bool scan_can_read(struct scan *scan, const struct area *area, u64 size);

/* breakdown.c. It follows scan_blocks(). */
void break_down(struct scan *scan);

/* parts.c */
/* How much of @area, from its start, is a program's or a library's variables. */
u64 static_bytes(const struct scan *scan, const struct area *area);
bool is_tracers(const struct scan *scan, const struct area *area);
bool begins_arena(const struct area *area, u64 address);
enum mt_part part_of_stretch(const struct scan *scan, const struct stretch *stretch);

/* untraced.c */
/* With @is_settled, the process is held, and the model has all that it did. */
void look_for_untraced(struct scan *scan, struct scan_history *history, bool is_settled);

#endif
