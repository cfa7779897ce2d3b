/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Disjoint ranges of addresses, each with an owner. Setting one replaces what lay under it. */
#ifndef BASE_RANGES_H
#define BASE_RANGES_H

#include "base/util.h"

struct range {
	u64 start, end;
	u64 owner;
	u64 bias; /* the caller's own; the pieces of a split range keep it */
};

/* Zeroed is empty. */
struct ranges {
	void *root; /* of a tsearch() tree */
};

typedef void (*range_fn)(void *context, const struct range *range);

/* Any one range that overlaps, or NULL. */
const struct range *ranges_find(const struct ranges *ranges, u64 start, u64 end);
/* @removed, unless it is NULL, is called with each piece that is removed. */
void ranges_remove(struct ranges *ranges, u64 start, u64 end, range_fn removed, void *context);
void ranges_set(struct ranges *ranges, struct range range, range_fn removed, void *context);
/* In order of address. */
void ranges_walk(const struct ranges *ranges, range_fn visit, void *context);
/* Each owner becomes @owners[owner]. Returns how many ranges there are. */
size_t ranges_renumber(struct ranges *ranges, const u32 *owners);
void ranges_copy(struct ranges *to, const struct ranges *from);
void ranges_free(struct ranges *ranges);

#endif
