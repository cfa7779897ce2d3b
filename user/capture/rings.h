/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merging an engine's rings by time. memtrace/device.h has the layout and the barriers. */
#ifndef CAPTURE_RINGS_H
#define CAPTURE_RINGS_H

#include "engines/engine.h"

/* How far ahead to fetch records. Each gives the place of the next, so the CPU cannot run ahead. */
#define PREFETCH_WORDS 256

struct ring {
	struct engine_ring shared;
	u64 position; /* read up to here */
	u64 limit; /* written up to here, at the last look */
	u64 quiet_at; /* no record that is still to come is older */
};

struct ring_set {
	const struct engine *engine;
	VEC(struct ring) rings;
	VEC(struct ring *) pending; /* those that had records at the last look */
	u64 nr_corrupt; /* times that a ring held nonsense, and was skipped */
};

void rings_init(struct ring_set *set, const struct engine *engine);
void rings_free(struct ring_set *set);
/* Look at every ring. Returns the time, @now at most, up to which all their records are in. */
u64 rings_look(struct ring_set *set, u64 now);
/*
 * Move records up to the time @until into @out, in order, and return their words.
 * There may be more if no room for FXT_MAX_WORDS is left.
 */
size_t rings_merge(struct ring_set *set, u64 until, u64 *out, size_t capacity);

#endif
