// SPDX-License-Identifier: GPL-2.0-or-later
#include "base/ranges.h"

#include <search.h>

/* Overlapping ranges compare as equal, which is an order as long as the tree has none. */
static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct range *find(const struct ranges *ranges, u64 start, u64 end)
{
	struct range key = { .start = start, .end = end };
	struct range **node = start < end ? tfind(&key, &ranges->root, compare_ranges) : NULL;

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

static void cut_out(struct ranges *ranges, struct range *range, u64 start, u64 end)
{
	struct range above = *range;

	above.start = end;
	if (range->start < start) {
		range->end = start;
		if (above.start < above.end)
			insert(ranges, &above);
	} else if (above.start < above.end) {
		*range = above;
	} else {
		tdelete(range, &ranges->root, compare_ranges);
		free(range);
	}
}

void ranges_remove(struct ranges *ranges, u64 start, u64 end, range_fn removed, void *context)
{
	struct range *range, piece;

	while ((range = find(ranges, start, end))) {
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

struct visitor {
	range_fn visit;
	void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
	const struct visitor *visitor = context;

	if (order == postorder || order == leaf)
		visitor->visit(visitor->context, *(const struct range *const *)node);
}

void ranges_walk(const struct ranges *ranges, range_fn visit, void *context)
{
	twalk_r(ranges->root, visit_node, &(struct visitor){ visit, context });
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
