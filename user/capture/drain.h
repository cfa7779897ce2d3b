/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread that empties the rings into a queue, and tells the engine that the
 * reader is alive. It does nothing else, so that nothing else can hold it up.
 *
 * While the main thread takes batches, the queue is kept short, and the traced
 * processes go at its pace. While it is at other work, the queue grows instead.
 */
#ifndef CAPTURE_DRAIN_H
#define CAPTURE_DRAIN_H

#include "capture/rings.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#define BATCH_WORDS (32 << 10)

/* A round of draining gives one batch or more. Only its final one has @until and @lost. */
struct batch {
	TAILQ_ENTRY(batch) link;
	u64 drained_at; /* when its round began */
	u64 until; /* no later batch has an older record */
	u64 lost[MT_NR_LOSSES]; /* since the start */
	bool last; /* of the recording */
	size_t count;
	u64 words[BATCH_WORDS];
};

struct drain {
	struct engine *engine;
	pthread_t thread;
	atomic_bool finishing;
	atomic_bool dozes;
	_Atomic size_t most_queued; /* batches, while the main thread is at other work */

	/* The thread's own. */
	struct ring_set rings;
	u64 last_beat;
	clockid_t main_clock; /* of the main thread's CPU time */
	struct timespec main_time; /* at the last beat that asked */
	bool is_behind; /* a writer was caught in mid-record */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	TAILQ_HEAD(batch_list, batch) queue, spare;
	size_t nr_spare;
	_Atomic size_t queued; /* with the one that the main thread has */
	size_t allowed; /* for now */
	u64 nr_released;
	u64 busy_since; /* when the main thread last took a batch; 0 while it waits for one */
};

int drain_start(struct drain *drain, struct engine *engine);
/* How much may be queued while the main thread takes nothing. */
void drain_set_limit(struct drain *drain, u64 bytes);
u64 drain_queued_bytes(const struct drain *drain);
bool drain_is_empty(const struct drain *drain);
/* Waits, but at least ten batches a second come. Give each back with drain_release(). */
struct batch *drain_next(struct drain *drain);
void drain_release(struct drain *drain, struct batch *batch);
/* Once nothing more is written. The batches then run on to the last. */
void drain_finish(struct drain *drain);
/* From now on, look only every few seconds, or when a ring needs it. No process may wait for beats. */
void drain_doze(struct drain *drain);

#endif
