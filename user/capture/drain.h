/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread that empties the rings into a queue and tells the module that the
 * reader is alive. It does nothing else, so that nothing else can hold it up.
 */
#ifndef CAPTURE_DRAIN_H
#define CAPTURE_DRAIN_H

#include "engines/agent/channel.h"

#include <pthread.h>
#include <stdatomic.h>

#define BATCH_WORDS (32 << 10)

struct batch {
	struct batch *next;
	u64 until; /* if not 0, no later batch has an older record */
	u64 lost[MT_NR_LOSSES]; /* so far; only in the last batch */
	bool last;
	size_t count;
	u64 words[BATCH_WORDS];
};

struct drain {
	/* The thread's own, once it has started. */
	int device; /* or -1 */
	struct channel *channel; /* or NULL */
	struct ring_set set;
	u64 last_beat;
	bool is_behind; /* a writer was caught in mid-record */

	int kick; /* an eventfd */
	pthread_t thread;
	atomic_bool finishing;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct batch *first, **end, *spare;
	size_t nr_spare;
	_Atomic size_t queued;
};

int drain_start(struct drain *drain);
/* Waits, but at least ten batches a second come. Give each back with drain_release(). */
struct batch *drain_next(struct drain *drain);
void drain_release(struct drain *drain, struct batch *batch);
/* Drain now. Safe in a signal handler. */
void drain_kick(struct drain *drain);
/* Once nothing more is written. The batches then run on to the last. */
void drain_finish(struct drain *drain);

#endif
