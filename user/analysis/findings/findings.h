/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What matters in a trace, in order. docs/findings.md has the rules. */
#ifndef ANALYSIS_FINDINGS_FINDINGS_H
#define ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/culprits.h"
#include "analysis/growth.h"
#include "analysis/reach.h"

enum finding_kind {
	/* These lead, in this order. */
	FOUND_OOM_KILL,
	FOUND_FAILURE,
	FOUND_SIGNAL,
	/* These follow, by their bytes. */
	FOUND_LOST,
	FOUND_HELD,
	FOUND_PEAK,
	FOUND_GROWTH,
	FOUND_LEAK,
	FOUND_LIVE, /* in a process that had no chance to free it */
	FOUND_IMPORTS,
	FOUND_RETAINED,
	FOUND_KERNEL,
	FOUND_NO_SITE,
	FOUND_BAD_FREE,
	/* One of these may close the list. */
	FOUND_UNKNOWN,
	FOUND_NOTHING,
	NR_FINDING_KINDS,
};

/* What the bytes of a FOUND_NO_SITE are, or why a FOUND_UNKNOWN cannot tell. */
enum obstacle {
	IN_PART, /* of the books */
	RSS_GREW,
	PEAK_UNREAD,
	IN_USE, /* of a census. This and the next two may be behind an OOM kill too */
	IN_TMPFS, /* these two are for a trace that has no census */
	IN_SLAB,
	EVENTS_LOST,
	TRACE_INCOMPLETE,
	HEAP_UNRECORDED,
	TOO_SHORT,
};

/* How the process stands among those of its name. */
struct peers {
	u64 count; /* of all, with itself */
	u64 alike; /* that have at least half as much, with itself */
	u64 total; /* of those */
	u64 last_start, first_end; /* likewise; the second is 0 if all still run */
	u64 rest; /* the most that any other has */
};

#define NAMED_IMPORTS 4

struct import {
	u32 stack; /* any that imports the module */
	u64 bytes;
};

struct finding {
	enum finding_kind kind;
	u64 bytes; /* the process's own */
	const struct process *process; /* or NULL */
	u32 stack, pool; /* of the largest of the sites at its line; @stack is 0 if it has none */
	enum series series; /* what those sites hold */
	struct peers peers;

	u64 asked_for; /* if @bytes is only the touched part of that; otherwise 0 */
	u64 live; /* at the end */
	u64 count; /* of blocks, calls or kills */
	u64 whole; /* of which @bytes is a part */
	u64 at_line; /* if only part of @bytes is due to @stack */
	enum mapping_kind mapping_kind; /* of some or all of @bytes, or of @at_line */
	bool has_nameless; /* calls of the same native function are counted as the line's */
	bool is_doubtful; /* arenas, at a line that keeps few blocks and so may make only temporaries */
	bool can_be_dropped; /* the kernel's memory, to judge by the books */
	u32 keeper; /* then: a stack at which a container grows, or 0 */
	u32 behind; /* of lost blocks: the stack of most of those that hang from them, or 0 */
	const struct holder *holder;
	bool kept_growing; /* it stands for a finding of growth too */
	struct import imports[NAMED_IMPORTS]; /* largest first, up to one with no bytes */
	struct growth growth;
	enum obstacle obstacle;
	enum mt_part part;
	struct culprit culprit;
	const struct oom_kill *kill;
	const struct failure *failure;
};

typedef VEC(struct finding) finding_list;

static inline bool is_ranked_by_bytes(const struct finding *finding)
{
	return finding->kind >= FOUND_LOST;
}

/* An allocator maps memory for whichever call finds it full, and then serves other calls from it. */
static inline bool is_estimate(const struct finding *finding)
{
	return finding->mapping_kind == MAPPED_AS_ARENA ||
	       finding->mapping_kind == MAPPED_BY_ALLOCATOR;
}

/* What fits the first screen. */
#define LEADING_FINDINGS 8

/*
 * There is always one. @limit, which is 0 for all, leaves out the smallest of the most numerous
 * kinds, and does not count a closing one. @holders, unless NULL, gets all those that were ranked.
 */
finding_list find_findings(const struct history *history, const struct summary *summary,
			   size_t limit, holder_list *holders);

/* Its name in JSON. */
const char *finding_kind_name(enum finding_kind kind);

#endif
