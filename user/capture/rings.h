/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of a set of rings. memtrace/device.h has the layout and the barriers. */
#ifndef CAPTURE_RINGS_H
#define CAPTURE_RINGS_H

#include "base/util.h"

#include <memtrace/device.h>

struct ring {
	const struct mt_ring_head *shared;
	struct mt_ring_tail *tail;
	u64 size;
	bool is_channels; /* its writers are not waited for; see memtrace/channel.h */
	u64 position, limit; /* read up to here; written up to there, when last looked at */
	u64 quiet_at; /* no record that is still to come is older */
};

struct ring_set {
	VEC(struct ring) rings;
	VEC(struct ring *) pending;
	u64 corrupt; /* times that a ring held nonsense, and was skipped */
};

/* Look at every ring. Returns the time, @now at most, up to which all their records are in. */
u64 rings_look(struct ring_set *set, u64 now);
/* Move records up to the time @until into @out, in order. Returns the words, 0 when done. */
size_t rings_merge(struct ring_set *set, u64 until, u64 *out, size_t capacity);

#endif
