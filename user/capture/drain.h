/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread that empties the rings into a queue, and tells the engine that the
 * reader is alive. It does nothing else, so that nothing else can hold it up.
 */
#ifndef CAPTURE_DRAIN_H
#define CAPTURE_DRAIN_H

#include "capture/rings.h"

#include <pthread.h>
#include <stdatomic.h>

#define BATCH_WORDS (32 << 10)

/* A round of draining gives one batch or more. Only its final one has @until and @lost. */
struct batch {
	struct batch *next;
	u64 drained_at; /* when its round began */
	u64 until; /* no later batch has an older record */
	u64 lost[MT_NR_LOSSES]; /* since the start */
	bool last; /* of the recording */
	size_t count;
	u64 words[BATCH_WORDS];
};

struct drain {
	struct engine *engine;
	const _Atomic u64 *writing_since;
	pthread_t thread;
	atomic_bool finishing;

	/* The thread's own. */
	struct ring_set rings;
	u64 last_beat;
	bool is_behind; /* a writer was caught in mid-record */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct batch *first, **end, *spare;
	size_t nr_spare;
	_Atomic size_t queued;
};

/* @writing_since has the time at which the reader began a write to its output, or 0. */
int drain_start(struct drain *drain, struct engine *engine, const _Atomic u64 *writing_since);
/* Waits, but at least ten batches a second come. Give each back with drain_release(). */
struct batch *drain_next(struct drain *drain);
void drain_release(struct drain *drain, struct batch *batch);
/* Once nothing more is written. The batches then run on to the last. */
void drain_finish(struct drain *drain);

#endif
