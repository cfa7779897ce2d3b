/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's sites, added up by stack. Every view but the exports takes its numbers from here. */
#ifndef ANALYSIS_SUMMARY_H
#define ANALYSIS_SUMMARY_H

#include "analysis/suppressions.h"
#include "model/measures.h"

/* These follow the measures. */
enum column {
	LIVE_SPACE =
		NR_MEASURES, /* inuse_space, less what is suppressed or was discarded by exec */
	LIVE_OBJECTS,
	LIVE_TOUCHED,
	LEAKED_SPACE, /* of that, in processes that exited of their own accord */
	RUNNING_SPACE, /* inuse_space of the processes that are running */
	RUNNING_MAPPED,
	SUPPRESSED_SPACE,
	DISCARDED_SPACE,
	TEMPORARY_OBJECTS,
	PINNED_SPACE,
	MISUSES, /* one for each kind */
	NR_COLUMNS = MISUSES + NR_MISUSES,
};

const char *column_name(unsigned int column);
struct short_text column_text(unsigned int column, s64 value);

struct row {
	u32 stack, pool;
	bool suppressed;
	const struct process *process; /* NULL if there are several */
	u64 values[NR_COLUMNS];
};

typedef VEC(const struct row *) row_list;

struct summary {
	const struct model *model;
	VEC(struct row) rows;
	u32 *row_of; /* by site */
	struct map positions; /* in rows, plus one, by stack and pool */
	u64 totals[NR_COLUMNS];
	u64 peak_rss; /* of any one process */
	bool was_scanned; /* so that the touched bytes are known */
};

/* With NULL, nothing is suppressed. */
void summary_init(struct summary *summary, const struct model *model,
		  const struct suppressions *suppressions);
void summary_free(struct summary *summary);

const struct row *summary_row(const struct summary *summary, u32 stack, u32 pool);
/* Those that are not zero in @column, largest first; at most @limit, unless that is 0. */
row_list top_rows(const struct summary *summary, unsigned int column, size_t limit);

/* A line of "--by type". */
struct type_total {
	const char *name; /* NULL for plain heap blocks */
	u64 item_size; /* MIXED_SIZES if it varies or is not known */
	u64 items, bytes;
};

typedef VEC(struct type_total) type_list;

/* What is live at the end, largest first. */
type_list list_types(const struct summary *summary);
type_list list_block_sizes(const struct summary *summary);

#endif
