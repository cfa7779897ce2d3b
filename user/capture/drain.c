// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/drain.h"
#include "formats/output.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_QUEUED_BYTES (64U << 20)
#define MAX_SPARE 64
#define IDLE_MILLISECONDS 100
/* The module cannot wake a thread that waits for the channel. */
#define SHARED_MILLISECONDS 10
/* Processes wait for a reader that is busy, but not for whatever it writes to. */
#define OUTPUT_PATIENCE (SECOND / 2)
#define DRAIN_NICENESS (-10)

static bool is_full(const struct drain *drain)
{
	return drain->queued * sizeof(struct batch) >= MAX_QUEUED_BYTES;
}

static struct mt_beat beat(struct drain *drain)
{
	u64 since = output_writing_since;
	struct mt_beat reply = {};

	drain->last_beat = monotonic_time();
	if (!since || drain->last_beat < since + OUTPUT_PATIENCE)
		reply.flags = MT_BEAT_ALIVE;
	reply.now = drain->last_beat;
	if (drain->device >= 0)
		ioctl(drain->device, MT_IOC_BEAT, &reply);
	if (drain->channel)
		channel_beat(drain->channel, &reply);
	return reply;
}

static struct batch *empty_batch(struct drain *drain)
{
	struct batch *batch;

	pthread_mutex_lock(&drain->lock);
	while (is_full(drain)) {
		u64 end = monotonic_time() + IDLE_MILLISECONDS * MILLISECOND;
		struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };

		beat(drain);
		pthread_cond_clockwait(&drain->changed, &drain->lock, CLOCK_MONOTONIC, &deadline);
	}
	batch = drain->spare;
	if (batch) {
		drain->spare = batch->next;
		drain->nr_spare--;
	}
	pthread_mutex_unlock(&drain->lock);

	batch = batch ?: must(malloc(sizeof(*batch)));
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

static void drain_round(struct drain *drain, bool last)
{
	struct mt_beat state = beat(drain);
	u64 until = rings_look(&drain->set, state.now);
	struct batch *batch;

	for (;;) {
		batch = empty_batch(drain);
		batch->count = rings_merge(&drain->set, last ? UINT64_MAX : until, batch->words,
					   BATCH_WORDS);
		if (BATCH_WORDS - batch->count > FXT_MAX_WORDS)
			break;
		enqueue(drain, batch);
		if (monotonic_time() - drain->last_beat > IDLE_MILLISECONDS * MILLISECOND)
			beat(drain);
	}
	batch->until = until;
	batch->last = last;
	memcpy(batch->lost, state.lost, sizeof(batch->lost));
	batch->lost[MT_LOSS_OTHER] += drain->set.corrupt;
	drain->is_behind = until != state.now;
	enqueue(drain, batch);
}

static void wait_for_records(struct drain *drain)
{
	struct pollfd fds[] = { { drain->device, POLLIN }, { drain->kick, POLLIN } };
	int milliseconds = drain->is_behind ? 1 : IDLE_MILLISECONDS;
	eventfd_t kicks;

	if (drain->channel) {
		channel_wait(drain->channel,
			     drain->device < 0 ? milliseconds : SHARED_MILLISECONDS);
		return;
	}
	poll(fds, ARRAY_SIZE(fds), milliseconds);
	if (fds[1].revents)
		eventfd_read(drain->kick, &kicks);
}

static void *run(void *context)
{
	struct drain *drain = context;

	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);
	while (!drain->finishing) {
		drain_round(drain, false);
		wait_for_records(drain);
	}
	drain_round(drain, true);
	return NULL;
}

int drain_start(struct drain *drain)
{
	sigset_t all, old;

	pthread_mutex_init(&drain->lock, NULL);
	pthread_cond_init(&drain->changed, NULL);
	drain->end = &drain->first;
	drain->kick = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drain->kick < 0)
		return fail("cannot create an eventfd: %s", strerror(errno));

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errno = pthread_create(&drain->thread, NULL, run, drain);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return errno ? fail("cannot start a thread: %s", strerror(errno)) : 0;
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

void drain_kick(struct drain *drain)
{
	if (drain->channel)
		channel_kick(drain->channel);
	else
		eventfd_write(drain->kick, 1);
}

void drain_finish(struct drain *drain)
{
	drain->finishing = true;
	drain_kick(drain);
}
