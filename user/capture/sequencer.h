/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The stage that leaves one event for each call, in an order that makes sense.
 *
 * A call that gives memory back is announced at its entry. If another thread is
 * handed that memory before the call returns, the release is sent on first.
 *
 * An allocation from within another, an inner one, is held back until it is
 * known whether the outer one returns the same block.
 */
#ifndef CAPTURE_SEQUENCER_H
#define CAPTURE_SEQUENCER_H

#include "capture/consumer.h"

/* An announced release, or an inner allocation. */
struct pending_call {
	struct mt_event event;
	bool sent; /* a release that has been sent on before its call returned */
};

struct sequencer {
	struct consumer *consumer;
	const u64 *now;
	VEC(struct pending_call) pending;
};

void sequencer_put_slowly(struct sequencer *sequencer, struct mt_event *event);

/* This may change @event. */
static inline void sequencer_put(struct sequencer *sequencer, struct mt_event *event)
{
	bool is_plain_call = is_heap_call(event->type) && event->arg.heap.address &&
			     !event->arg.heap.nested;

	if (likely(is_plain_call && !sequencer->pending.count))
		sequencer->consumer->take(sequencer->consumer, event);
	else
		sequencer_put_slowly(sequencer, event);
}

/* Send on the inner allocations from before @time, whose outer calls will not return. */
void sequencer_flush(struct sequencer *sequencer, u64 time);

#endif
