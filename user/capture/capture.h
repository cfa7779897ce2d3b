/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the rings' records to a trace's events. Each record is decoded, passes the
 * engine's filter, has its stack resolved, and goes through the sequencer to the
 * consumer.
 */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "capture/drain.h"
#include "capture/sequencer.h"
#include "capture/stacks.h"

struct capture {
	struct engine *engine;
	struct consumer *consumer;
	u64 now; /* the time of the latest event */
	u64 clock_offset; /* from the rings' clock to the reader's, which a time namespace shifts */
	u64 alarm; /* a time to tell the consumer of, or 0 */
	u64 heap_time_mask;
	struct stack_resolver stacks;
	struct sequencer sequencer;
	struct intern annotation_names;
	u64 losses_told[MT_NR_LOSSES];
	u64 nr_refused; /* records, and ends of batches that had lost their framing */
	u64 swept_at, sweeps_left;
};

/* @engine must be open. Its notices go to @consumer from now on. */
void capture_init(struct capture *capture, struct engine *engine, struct consumer *consumer,
		  struct debug_search *search);
void capture_free(struct capture *capture);

void capture_take_batch(struct capture *capture, const struct batch *batch);
/* For an event that no ring has. This may change it. */
void capture_take_event(struct capture *capture, struct mt_event *event);
/* Let go of held-back calls and unused files. All records up to @until must have been taken. */
void capture_expire(struct capture *capture, u64 until);

#endif
