// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/drain.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_QUEUED_BYTES (64U << 20)
#define MAX_SPARE 64
#define BEAT_MILLISECONDS 100
#define RETRY_MILLISECONDS 1
/* Processes wait for a reader that is busy, but not for whatever it writes to. */
#define OUTPUT_PATIENCE (SECOND / 2)
#define DRAIN_NICENESS (-10)

static struct mt_beat beat(struct drain *drain)
{
	u64 writing_since = *drain->writing_since;
	struct mt_beat reply = {};

	drain->last_beat = monotonic_time();
	if (!writing_since || drain->last_beat < writing_since + OUTPUT_PATIENCE)
		reply.flags = MT_BEAT_ALIVE;
	drain->engine->ops->beat(drain->engine, &reply);
	return reply;
}

/* With the lock held. */
static void wait_for_room(struct drain *drain)
{
	while (drain->queued * sizeof(struct batch) >= MAX_QUEUED_BYTES) {
		u64 end = monotonic_time() + BEAT_MILLISECONDS * MILLISECOND;
		struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

		beat(drain);
		pthread_cond_clockwait(&drain->changed, &drain->lock, CLOCK_MONOTONIC, &deadline);
	}
}

static struct batch *empty_batch(struct drain *drain)
{
	struct batch *batch;

	pthread_mutex_lock(&drain->lock);
	wait_for_room(drain);
	batch = drain->spare;
	if (batch) {
		drain->spare = batch->next;
		drain->nr_spare--;
	}
	pthread_mutex_unlock(&drain->lock);

	if (!batch)
		batch = must(malloc(sizeof(*batch)));
	memset(batch, 0, offsetof(struct batch, words));
	return batch;
}

static void enqueue(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	*drain->end = batch;
	drain->end = &batch->next;
	drain->queued++;
	pthread_mutex_unlock(&drain->lock);
	pthread_cond_broadcast(&drain->changed);
}

/* Queue each batch that fills up, and return the one that does not. */
static struct batch *fill_batches(struct drain *drain, u64 now, u64 until)
{
	for (;;) {
		struct batch *batch = empty_batch(drain);

		batch->drained_at = now;
		batch->count = rings_merge(&drain->rings, until, batch->words, BATCH_WORDS);
		if (BATCH_WORDS - batch->count > FXT_MAX_WORDS)
			return batch;
		enqueue(drain, batch);
		if (monotonic_time() - drain->last_beat > BEAT_MILLISECONDS * MILLISECOND)
			beat(drain);
	}
}

static void drain_round(struct drain *drain, bool last)
{
	struct mt_beat state = beat(drain);
	u64 until = rings_look(&drain->rings, state.now);
	struct batch *batch = fill_batches(drain, state.now, last ? UINT64_MAX : until);

	batch->until = until;
	batch->last = last;
	memcpy(batch->lost, state.lost, sizeof(batch->lost));
	batch->lost[MT_LOSS_OTHER] += drain->rings.nr_corrupt;
	drain->is_behind = until != state.now;
	enqueue(drain, batch);
}

static void *run(void *context)
{
	struct drain *drain = context;
	struct engine *engine = drain->engine;

	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	while (!drain->finishing) {
		drain_round(drain, false);
		engine->ops->wait(engine,
				  drain->is_behind ? RETRY_MILLISECONDS : BEAT_MILLISECONDS);
	}
	drain_round(drain, true);
	return NULL;
}

int drain_start(struct drain *drain, struct engine *engine, const _Atomic u64 *writing_since)
{
	sigset_t all, old;
	int error;

	*drain = (struct drain){ .engine = engine, .writing_since = writing_since };
	rings_init(&drain->rings, engine);
	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->changed, NULL);
	drain->end = &drain->first;

	/* The thread inherits the mask, so that signals go to the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&drain->thread, NULL, run, drain);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? fail("cannot start a thread: %s", strerror(error)) : 0;
}

struct batch *drain_next(struct drain *drain)
{
	struct batch *batch;

	pthread_mutex_lock(&drain->lock);
	while (!drain->first)
		pthread_cond_wait(&drain->changed, &drain->lock);
	batch = drain->first;
	drain->first = batch->next;
	if (!drain->first)
		drain->end = &drain->first;
	pthread_mutex_unlock(&drain->lock);
	if (batch->last)
		pthread_join(drain->thread, NULL);
	return batch;
}

void drain_release(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	drain->queued--;
	if (drain->nr_spare < MAX_SPARE) {
		batch->next = drain->spare;
		drain->spare = batch;
		drain->nr_spare++;
		batch = NULL;
	}
	pthread_mutex_unlock(&drain->lock);
	pthread_cond_broadcast(&drain->changed);
	free(batch);
}

void drain_finish(struct drain *drain)
{
	drain->finishing = true;
	drain->engine->ops->wake(drain->engine);
}
