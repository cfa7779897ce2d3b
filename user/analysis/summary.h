/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The model's sites, added up by stack. Every view but the exports takes its numbers from here. */
#ifndef ANALYSIS_SUMMARY_H
#define ANALYSIS_SUMMARY_H

#include "analysis/suppressions.h"
#include "model/measures.h"

/* A column is a measure or one of these. */
enum column {
	/* inuse_space, less what is suppressed or was discarded by exec. */
	LIVE_SPACE = NR_MEASURES,
	LIVE_OBJECTS,
	LIVE_TOUCHED,
	LEAKED_SPACE, /* LIVE_SPACE in processes that exited of their own accord */
	RUNNING_SPACE, /* inuse_space of the processes that are running */
	RUNNING_MAPPED,
	SUPPRESSED_SPACE,
	DISCARDED_SPACE,
	TEMPORARY_OBJECTS,
	PINNED_SPACE,
	OWN_PEAK_SPACE, /* when each process's own heap was highest */
	MISUSES, /* plus an enum misuse */
	NR_COLUMNS = MISUSES + NR_MISUSES,
};

/* Its key in JSON. */
const char *column_name(unsigned int column);

struct row {
	u32 stack, pool;
	bool suppressed;
	const struct process *process; /* NULL if there are several */
	u64 values[NR_COLUMNS];
};

typedef VEC(const struct row *) row_list;

/* Lost, but suppressed or reached by what is. */
struct excuse {
	u64 bytes, blocks;
};

struct summary {
	const struct model *model;
	VEC(struct row) rows;
	u32 *row_of; /* indexes in @rows, by site */
	struct map positions; /* in @rows, plus one, by stack and pool */
	struct excuse *excuses; /* by site, or NULL; the lost columns leave them out */
	u64 totals[NR_COLUMNS];
	u64 excused; /* the bytes of all those */
	u64 peak_rss; /* of any one process */
	bool was_scanned; /* so that the touched bytes are known */
};

/* With NULL, nothing is suppressed. */
void summary_init(struct summary *summary, const struct model *model,
		  const struct suppressions *suppressions);
void summary_free(struct summary *summary);

/* What one site adds to its row, into zeroed @values. It is for each site once, as rounding is. */
void measure_columns(const struct summary *summary, struct rounding *rounding, size_t index,
		     u64 values[NR_COLUMNS]);

/* Some site must have this stack and pool. */
const struct row *summary_row(const struct summary *summary, u32 stack, u32 pool);
/* Of the heap. */
bool is_stack_suppressed(const struct summary *summary, u32 stack);
/* Those that are not zero in @column, largest first; at most @limit, unless that is 0. */
row_list top_rows(const struct summary *summary, unsigned int column, size_t limit);

/* How many of @count items to list, where a @limit of 0 means all. */
static inline size_t limited(size_t count, size_t limit)
{
	return limit ? min(count, limit) : count;
}

#endif
