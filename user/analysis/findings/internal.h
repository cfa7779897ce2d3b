/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files that make findings. */
#ifndef ANALYSIS_FINDINGS_INTERNAL_H
#define ANALYSIS_FINDINGS_INTERNAL_H

#include "analysis/findings/findings.h"
#include "analysis/workers.h"

#define MIB (1ULL << 20)
/* A peak, or a part of RSS, that is smaller is nobody's problem. */
#define NOTABLE_BYTES (4 * MIB)

enum amount { AT_PEAK, AT_END, GAINED, NR_AMOUNTS };

/* What one line of code holds in one process, over all the stacks and threads that reach it. */
struct holding {
	const struct process *process;
	u32 line; /* the same in every process */
	u32 first_site; /* which stands in for the others */
	u32 stack, pool;
	enum mapping_kind
		mapping_kind; /* MAPPED_DIRECTLY, unless it is an allocator's or a collector's */
	bool is_import; /* and then its line stands for the module */
	u32 growing_stack; /* the fastest of those that grow by themselves, or 0 */
	u64 stack_bytes; /* by which @stack is its largest */
	enum series series; /* SERIES_LIVE or SERIES_MAPPED */
	u64 amounts[NR_AMOUNTS]; /* only the peak has what is suppressed */
	u64 touched[NR_AMOUNTS];
	u64 blocks, pinned;
	double blocks_at_peak; /* of all processes' heap together */
	u64 allocated, nameless; /* the second by calls that were only taken to be this line's */
	struct growth growth;
};

typedef VEC(const struct holding *) holding_list;

struct inquiry {
	const struct model *model;
	const struct history *history;
	const struct summary *summary;
	workers_list groups;

	VEC(struct holding) holdings;
	u32 *holding_of; /* by site: an index in @holdings */
	u32 *stand_ins; /* by site: the first site of its holding */
	holding_list *by_process; /* by its index */

	holder_list holders;
	finding_list findings;
};

/* Returns a finding with no bytes if the process has nothing to find. */
typedef struct finding judge(const struct inquiry *inquiry, const struct process *process,
			     enum mt_part part);

/* holdings.c */
void gather_holdings(struct inquiry *inquiry);
void free_holdings(struct inquiry *inquiry);
/* The amount, or only its touched part if most of the process's heap is not in memory. */
u64 holding_bytes(const struct holding *holding, enum amount amount);
/* NULL if it holds nothing. */
const struct holding *largest_holding(const struct inquiry *inquiry, const struct process *process,
				      enum amount amount);
/* Make @finding name the holding's line, unless @holding is NULL. */
void place_finding(struct finding *finding, const struct holding *holding);
/* @most is the finding's own. Every process of the group that has any is to be counted. */
void count_peer(struct peers *peers, const struct process *peer, u64 bytes, u64 most);
/* Add a finding for the process of @workers that has the most, if any has one. */
void judge_workers(struct inquiry *inquiry, const struct workers *workers, judge *judge_one,
		   enum mt_part part);

/* arenas.c. gather_holdings() calls the first. */
void measure_arenas(struct inquiry *inquiry);
/* For the growth of @arenas. */
void look_for_keeper(const struct inquiry *inquiry, const struct holding *arenas,
		     struct finding *finding);

/* runtimes.c */
/*
 * A JVM's methods have no names until they are compiled. Where one line makes nearly all the named
 * calls of a native function, this gives a stack of that line's for each stack that has no line of the user's.
 */
struct map find_usual_callers(const struct summary *summary, const u32 *line_of_stack);
/* Give @finding the line of the user's that filled most of its process's collected heap, if any. */
void blame_collected_heap(const struct inquiry *inquiry, struct finding *finding);

/* deaths.c */
void find_deaths(struct inquiry *inquiry);
/* lines.c */
void find_lines(struct inquiry *inquiry);
/* imports.c */
void find_imports(struct inquiry *inquiry);
/* parts.c. It follows those two. */
void find_parts(struct inquiry *inquiry);
/* kernel.c. It follows find_deaths(). */
void find_kernel_lines(struct inquiry *inquiry);
/* owners.c. The second follows all those above. */
void blame_culprit(const struct inquiry *inquiry, struct finding *finding, struct culprit culprit);
void find_owners(struct inquiry *inquiry);
/* reach.c. It follows all that add findings, and replaces some. */
void find_reach(struct inquiry *inquiry);

#endif
