/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What scans for pointers found, after suppressions. */
#ifndef ANALYSIS_REACH_H
#define ANALYSIS_REACH_H

#include "analysis/summary.h"

/* excuses.c */
typedef VEC(const struct lost_group *) lost_group_list;

/* As in LeakSanitizer, what a suppressed block reaches is not lost. The rows must be there. */
lost_group_list list_lost_groups(const struct summary *summary, const struct process *process,
				 bool excused);
/* By site: how much of what it has lost that leaves out. To free; NULL if there was no scan. */
struct excuse *excuse_sites(const struct summary *summary);

/* lines.c. Zeroed is empty. */
struct line_ids {
	struct intern keys;
	struct map by_stack;
};

/* Equal for all stacks that one line names. It is never 0. */
u32 line_id(struct line_ids *ids, const struct catalog *catalog, u32 stack);
void line_ids_free(struct line_ids *ids);

/* Bytes by line. Zeroed is empty. */
struct line_sums {
	VEC(struct line_sum) list;
	struct map positions; /* from 1, by line */
};

struct line_sum {
	u32 line;
	u32 stack; /* its largest */
	u64 bytes, stack_bytes;
};

void add_to_line(struct line_sums *sums, u32 line, u32 stack, u64 bytes);
/* All zero if there is none, other than @but. */
struct line_sum largest_line(const struct line_sums *sums, u32 but);
void line_sums_free(struct line_sums *sums);

/* holders.c */
struct ranked_holder {
	const struct process *process;
	const struct holder *holder;
	u64 bytes, blocks; /* less the suppressed ones, whose count is an estimate */
	struct line_sum main; /* the line that allocated most of it */
	VEC(u32) path; /* a stack for each line from the holder to that one, and for that one */
};

typedef VEC(struct ranked_holder) holder_list;

/* Largest first, of those that have blocks which are not suppressed. */
holder_list rank_holders(const struct summary *summary, struct line_ids *ids);
void free_holders(holder_list *holders);

#endif
