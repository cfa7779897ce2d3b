// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/drain.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USUAL_QUEUED 32
#define LEAST_QUEUED 8
#define BEAT_MILLISECONDS 100
#define DOZE_MILLISECONDS 2000
#define RETRY_MILLISECONDS 1
/* A main thread that spends longer on one batch is at other work. */
#define LONGEST_BATCH (20 * MILLISECOND)
#define DRAIN_NICENESS (-10)

/* A main thread that is stuck on a file uses no CPU time. */
static bool is_making_headway(struct drain *drain)
{
	struct timespec before = drain->main_time;

	clock_gettime(drain->main_clock, &drain->main_time);
	return before.tv_sec != drain->main_time.tv_sec ||
	       before.tv_nsec != drain->main_time.tv_nsec;
}

static struct mt_beat beat(struct drain *drain)
{
	struct mt_beat reply = { .flags = MT_BEAT_ALIVE };
	bool is_loading = drain->engine->is_loading;

	if ((is_loading || drain->engine->scans_exits) && is_making_headway(drain))
		reply.flags |= (is_loading ? MT_BEAT_LOADING : 0) |
			       (drain->engine->scans_exits ? MT_BEAT_SCANNING : 0);
	drain->last_beat = monotonic_time();
	drain->engine->ops->beat(drain->engine, &reply);
	return reply;
}

/* The next three are called with the lock held. */
static bool may_queue_more(struct drain *drain)
{
	bool is_at_other_work = drain->busy_since &&
				monotonic_time() > drain->busy_since + LONGEST_BATCH;

	if (drain->queued >= drain->most_queued)
		return false;
	if (is_at_other_work)
		drain->allowed = max(drain->allowed, drain->queued + 1);
	return drain->queued < drain->allowed;
}

/* Returns NULL if there is no room for another, or no memory. */
static struct batch *new_batch(struct drain *drain)
{
	struct batch *batch = TAILQ_FIRST(&drain->spare);

	if (!may_queue_more(drain))
		return NULL;
	if (batch) {
		TAILQ_REMOVE(&drain->spare, batch, link);
		drain->nr_spare--;
	} else {
		/* Mapped, so that the memory of a long queue goes back to the kernel. */
		batch = mmap(NULL, sizeof(*batch), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	}
	if (batch == MAP_FAILED && !drain->queued)
		out_of_memory();
	if (batch == MAP_FAILED)
		return NULL;
	memset(batch, 0, offsetof(struct batch, words));
	return batch;
}

/* Otherwise rounds with few records would fill the queue of a main thread that is busy. */
static struct batch *take_back_unfilled(struct drain *drain)
{
	struct batch *last = TAILQ_LAST(&drain->queue, batch_list);

	if (!last || last == TAILQ_FIRST(&drain->queue) || last->count > BATCH_WORDS / 2)
		return NULL;
	TAILQ_REMOVE(&drain->queue, last, link);
	drain->queued--;
	return last;
}

static struct batch *batch_to_fill(struct drain *drain)
{
	struct batch *batch;

	pthread_mutex_lock(&drain->lock);
	for (batch = take_back_unfilled(drain) ?: new_batch(drain); !batch;
	     batch = new_batch(drain)) {
		u64 end = monotonic_time() + LONGEST_BATCH;
		struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

		beat(drain);
		pthread_cond_timedwait(&drain->changed, &drain->lock, &deadline);
	}
	pthread_mutex_unlock(&drain->lock);
	return batch;
}

static void enqueue(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	TAILQ_INSERT_TAIL(&drain->queue, batch, link);
	drain->queued++;
	pthread_mutex_unlock(&drain->lock);
	pthread_cond_broadcast(&drain->changed);
}

/* Queue each batch that fills up, and return the one that does not. */
static struct batch *fill_batches(struct drain *drain, u64 now, u64 until)
{
	for (;;) {
		struct batch *batch = batch_to_fill(drain);

		batch->drained_at = now;
		batch->count += rings_merge(&drain->rings, until, batch->words + batch->count,
					    BATCH_WORDS - batch->count);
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

static int milliseconds_to_wait(const struct drain *drain)
{
	if (drain->is_behind)
		return RETRY_MILLISECONDS;
	return drain->dozes ? DOZE_MILLISECONDS : BEAT_MILLISECONDS;
}

static void *run(void *context)
{
	struct drain *drain = context;
	struct engine *engine = drain->engine;

	setpriority(PRIO_PROCESS, syscall(SYS_gettid), DRAIN_NICENESS);
	while (!drain->finishing) {
		drain_round(drain, false);
		engine->ops->wait(engine, milliseconds_to_wait(drain));
	}
	drain_round(drain, true);
	return NULL;
}

static void init_monotonic_condition(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

int drain_start(struct drain *drain, struct engine *engine)
{
	sigset_t all, old;
	int error;

	*drain = (struct drain){ .engine = engine,
				 .most_queued = USUAL_QUEUED,
				 .allowed = USUAL_QUEUED };
	rings_init(&drain->rings, engine);
	pthread_getcpuclockid(pthread_self(), &drain->main_clock);
	pthread_mutex_init(&drain->lock, NULL);
	init_monotonic_condition(&drain->changed);
	TAILQ_INIT(&drain->queue);
	TAILQ_INIT(&drain->spare);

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
	drain->busy_since = 0;
	while (TAILQ_EMPTY(&drain->queue))
		pthread_cond_wait(&drain->changed, &drain->lock);
	batch = TAILQ_FIRST(&drain->queue);
	TAILQ_REMOVE(&drain->queue, batch, link);
	drain->busy_since = monotonic_time();
	pthread_mutex_unlock(&drain->lock);
	if (batch->last)
		pthread_join(drain->thread, NULL);
	return batch;
}

void drain_release(struct drain *drain, struct batch *batch)
{
	pthread_mutex_lock(&drain->lock);
	drain->queued--;
	drain->nr_released++;
	/* A long queue gets one batch for every two that leave, so that the processes go on. */
	if (drain->allowed > USUAL_QUEUED && drain->nr_released % 2)
		drain->allowed =
			max(min(drain->allowed - 1, drain->queued + USUAL_QUEUED), USUAL_QUEUED);
	if (drain->nr_spare < USUAL_QUEUED) {
		TAILQ_INSERT_HEAD(&drain->spare, batch, link);
		drain->nr_spare++;
		batch = NULL;
	}
	pthread_mutex_unlock(&drain->lock);
	pthread_cond_broadcast(&drain->changed);
	if (batch)
		munmap(batch, sizeof(*batch));
}

void drain_set_limit(struct drain *drain, u64 bytes)
{
	drain->most_queued = max(bytes / sizeof(struct batch), LEAST_QUEUED);
}

u64 drain_queued_bytes(const struct drain *drain)
{
	return drain->queued * sizeof(struct batch);
}

bool drain_is_empty(const struct drain *drain)
{
	return drain->queued <= 1;
}

void drain_finish(struct drain *drain)
{
	drain->finishing = true;
	drain->engine->ops->wake(drain->engine);
}

void drain_doze(struct drain *drain)
{
	drain->dozes = true;
}
