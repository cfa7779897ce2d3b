/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stage that leaves one event for each call, in an order that makes sense.
 *
 * A call that gives something back is announced at its entry. If another
 * thread is handed that memory before the call returns, the release is sent on
 * first. And an allocation from within another is held back until it is known
 * whether the outer one returns the same block.
 */
#ifndef CAPTURE_SETTLE_H
#define CAPTURE_SETTLE_H

#include "base/event.h"

struct unsettled {
	struct mt_event event;
	bool sent; /* an announced release that has been sent on already */
};

struct settler {
	struct sink *next;
	const u64 *now;
	VEC(struct unsettled) open;
};

void settle_slowly(struct settler *settler, struct mt_event *event);

/* This may change @event. */
static inline void settle(struct settler *settler, struct mt_event *event)
{
	if (likely(!settler->open.count && event->type <= MT_FREE && !event->arg.heap.nested &&
		   event->arg.heap.address))
		sink_put(settler->next, event);
	else
		settle_slowly(settler, event);
}

/* Send on the inner allocations from before @time, whose outer calls will not return. */
void settle_until(struct settler *settler, u64 time);

/* Whether the block that @event frees is an inner allocation that is being held back. */
bool settle_holds(const struct settler *settler, const struct mt_event *event);

#endif
