// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/ranges.h"

#include <search.h>

/* Overlapping ranges compare as equal, which is an order as long as the tree has none. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	if (a->end <= b->start)
		return -1;
	if (a->start >= b->end)
		return 1;
	return 0;
}

static struct range *find(const struct ranges *ranges, u64 start, u64 end)
{
	struct range key = { .start = start, .end = end };
	struct range **node;

	if (start >= end)
		return NULL;
	node = tfind(&key, &ranges->root, compare_ranges);
	return node ? *node : NULL;
}

const struct range *ranges_find(const struct ranges *ranges, u64 start, u64 end)
{
	return find(ranges, start, end);
}

static void insert(void *context, const struct range *range)
{
	struct range *copy = must(malloc(sizeof(*copy)));
	struct ranges *ranges = context;

	*copy = *range;
	must(tsearch(copy, &ranges->root, compare_ranges));
}

/* Leave of @range only what lies below @start or from @end on. */
static void cut_out(struct ranges *ranges, struct range *range, u64 start, u64 end)
{
	bool keeps_below = range->start < start;
	bool keeps_above = range->end > end;
	struct range above = *range;

	above.start = end;
	if (keeps_below) {
		range->end = start;
		if (keeps_above)
			insert(ranges, &above);
	} else if (keeps_above) {
		*range = above;
	} else {
		tdelete(range, &ranges->root, compare_ranges);
		free(range);
	}
}

void ranges_remove(struct ranges *ranges, u64 start, u64 end, range_fn removed, void *context)
{
	for (;;) {
		struct range piece, *range = find(ranges, start, end);

		if (!range)
			return;
		piece = *range;
		piece.start = max(piece.start, start);
		piece.end = min(piece.end, end);
		cut_out(ranges, range, start, end);
		if (removed)
			removed(context, &piece);
	}
}

void ranges_set(struct ranges *ranges, struct range range, range_fn removed, void *context)
{
	ranges_remove(ranges, range.start, range.end, removed, context);
	if (range.start < range.end)
		insert(ranges, &range);
}

/* twalk() passes no context, and glibc has twalk_r() only from 2.30. */
static __thread struct visitor {
	range_fn visit;
	void *context;
} visitor;

static void visit_node(const void *node, VISIT order, int depth __attribute__((unused)))
{
	/* In twalk()'s terms, postorder is the visit between a node's two children. */
	if (order == postorder || order == leaf)
		visitor.visit(visitor.context, *(const struct range *const *)node);
}

void ranges_walk(const struct ranges *ranges, range_fn visit, void *context)
{
	struct visitor outer = visitor;

	visitor = (struct visitor){ visit, context };
	twalk(ranges->root, visit_node);
	visitor = outer;
}

struct renumbering {
	const u32 *owners;
	size_t count;
};

static void renumber(void *context, const struct range *range)
{
	struct renumbering *renumbering = context;

	((struct range *)range)->owner = renumbering->owners[range->owner];
	renumbering->count++;
}

size_t ranges_renumber(struct ranges *ranges, const u32 *owners)
{
	struct renumbering renumbering = { .owners = owners };

	ranges_walk(ranges, renumber, &renumbering);
	return renumbering.count;
}

void ranges_copy(struct ranges *to, const struct ranges *from)
{
	ranges_walk(from, insert, to);
}

void ranges_free(struct ranges *ranges)
{
	tdestroy(ranges->root, free);
	ranges->root = NULL;
}
