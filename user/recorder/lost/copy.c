// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A small process is copied in one pause. A larger one is copied while it runs, and then paused
 * for the pages that it has written meanwhile, until those are few enough.
 */
#include "recorder/lost/copy.h"
#include "proc/epoll.h"
#include "proc/headroom.h"
#include "proc/procfs.h"

#include <sys/uio.h>
#include <unistd.h>

/* For the threads to stop. */
#define PATIENCE (200 * MILLISECOND)
#define EXIT_PATIENCE (600 * MILLISECOND)
/* For an obstacle that may pass. More tries would seek out a moment at which a transfer is missed. */
#define MOST_TRIES 4
#define RETRY_DELAY (300 * MILLISECOND)
#define NAP_MICROSECONDS 5000
/* At an exit. Only a sparse area of many terabytes, before Linux 6.7, takes this long. */
#define LONGEST_LISTING (10 * SECOND)
/* The first pause copies for this long, and each later one for twice as long as the last. */
#define FIRST_BUDGET (25 * MILLISECOND)
/* userfaultfd splits the huge pages that are written, so a pause of this length is preferred. */
#define UNWATCHED_BUDGET (500 * MILLISECOND)
#define MOST_ROUNDS 5
#define KEEP_UP_INTERVAL (20 * MILLISECOND)
/* Deeper frames are still roots, but get no names. */
#define MOST_STACK_BYTES (1 << 20)

enum progress { COPY_DONE, COPY_UNFINISHED, COPY_FAILED };

struct attempt {
	struct copier *copier;
	struct process_copy *copy;
	struct pause *pause;
	struct write_watch watch;
	u64 most_words;
	u64 began, paused_at;
	char *obstacle;
	bool may_pass;
};

static enum progress give_up(struct attempt *attempt, const char *obstacle)
{
	attempt->obstacle = must(strdup(obstacle));
	return COPY_FAILED;
}

static enum progress read_until(struct attempt *attempt, u64 deadline)
{
	struct image *image = &attempt->copy->image;

	while (image_read_some(image, attempt->pause)) {
		if (image->words.count > attempt->most_words)
			return give_up(attempt,
				       "there is not enough memory for a copy of its pointers");
		if (monotonic_time() > deadline)
			return COPY_UNFINISHED;
	}
	return COPY_DONE;
}

static struct stack_copy copy_stack(const struct image *image, const struct paused_thread *thread)
{
	u64 sp = mt_untagged(registers_sp(&thread->registers)) & -sizeof(u64);
	const struct area *area = area_at(&image->areas, sp);
	struct stack_copy stack = {};
	struct iovec local, remote;
	u64 end;

	if (!area)
		return stack;
	stack.address = max(less(sp, MT_RED_ZONE_BYTES), area->line.start);
	end = min(area->line.end, sp + MOST_STACK_BYTES);
	local.iov_len = end - stack.address;
	local.iov_base = vec_extend(&stack.words, local.iov_len / sizeof(u64));
	remote = (struct iovec){ (void *)stack.address, local.iov_len };
	process_vm_readv((pid_t)thread->tid, &local, 1, &remote, 1, 0);
	return stack;
}

/* Of a process that was killed meanwhile, every page would seem to be empty. */
static enum progress finish_copy(struct attempt *attempt)
{
	struct process_copy *copy = attempt->copy;
	struct engine *engine = attempt->copier->engine;

	copy->threads = *pause_threads(attempt->pause);
	*pause_threads(attempt->pause) = (paused_threads){};
	vec_for_each(thread, &copy->threads)
		vec_push(&copy->stacks, copy_stack(&copy->image, thread));
	copy->epoll_data = read_epoll_data(copy->image.tid);
	copy->bytes = copy->image.pages.count * PAGE_BYTES;
	copy->unread = image_unread_bytes(&copy->image);
	copy->instant.flags = MT_BEAT_ALIVE;
	engine->ops->beat(engine, &copy->instant);
	if (!status_field(copy->image.tid, "VmSize"))
		return COPY_FAILED;
	return pause_holds(attempt->pause) ? COPY_DONE : COPY_UNFINISHED;
}

static enum progress list_pages(struct attempt *attempt, u32 tid, u64 deadline)
{
	if (image_list_pages(&attempt->copy->image, tid, &attempt->watch, deadline))
		return COPY_UNFINISHED;
	if (monotonic_time() < deadline)
		return COPY_FAILED;
	return give_up(attempt, "its page tables take too long to read");
}

static enum progress begin_pause(struct attempt *attempt, struct pause_request request)
{
	attempt->paused_at = monotonic_time();
	request.pid = attempt->copy->pid;
	request.until = attempt->paused_at + (request.holder ? LONGEST_LISTING : MT_LONGEST_WAIT);
	request.restarts = &attempt->copier->restarts;
	free(attempt->obstacle);
	attempt->may_pass = false;
	attempt->pause = pause_begin(&request, &attempt->obstacle, &attempt->may_pass);
	if (!attempt->pause)
		return COPY_FAILED;
	/* The first thread may have ended. */
	return list_pages(attempt, pause_threads(attempt->pause)->at->tid, request.until);
}

static void note_pause(struct attempt *attempt)
{
	attempt->copy->paused = max(attempt->copy->paused, monotonic_time() - attempt->paused_at);
}

/* Each is protected before it is read again, and so the process need not wait for this. */
static void protect_fresh_pages(struct attempt *attempt)
{
	struct image *image = &attempt->copy->image;
	u64 start = 0, end = 0;

	image_forget_fresh_pages(image);
	vec_for_each(page, &image->pages) {
		if (page->is_carried_over)
			continue;
		if (page->address != end) {
			write_watch_protect(&attempt->watch, start, end);
			start = page->address;
		}
		end = page->address + PAGE_BYTES;
	}
	write_watch_protect(&attempt->watch, start, end);
	/* Since the pause, it may have stored pointers to new mappings in pages that now look unwritten. */
	image_read_areas(image);
}

/* By the pages that have been read in the first budget. */
static bool fits_one_pause(const struct attempt *attempt)
{
	const struct image *image = &attempt->copy->image;

	return !attempt->watch.method && !attempt->copier->tools->has_soft_dirty &&
	       image->pages.count * FIRST_BUDGET < image->nr_done * UNWATCHED_BUDGET;
}

/* Returns COPY_DONE if the process's writes are being followed from now on. */
static enum progress watch_writes(struct attempt *attempt)
{
	struct image *image = &attempt->copy->image;
	struct write_watch *watch = &attempt->watch;

	if (!watch->method)
		write_watch_open(watch, attempt->copier->tools, attempt->pause);
	if (watch->method && write_watch_reset(watch, image->tid, &image->areas) &&
	    pause_holds(attempt->pause))
		return COPY_DONE;
	/* Even a try that fails may have borrowed a thread, and written to its stack. */
	vec_free(&image->pages);
	return list_pages(attempt, image->tid, attempt->paused_at + MT_LONGEST_WAIT);
}

static enum progress read_while_running(struct attempt *attempt)
{
	enum progress progress;

	note_pause(attempt);
	pause_end(&attempt->pause);
	if (attempt->watch.method == WATCH_PROTECTION)
		protect_fresh_pages(attempt);
	do {
		attempt->copier->keep_up(attempt->copier);
		progress = read_until(attempt, monotonic_time() + KEEP_UP_INTERVAL);
	} while (progress == COPY_UNFINISHED);
	return progress == COPY_DONE ? COPY_UNFINISHED : COPY_FAILED;
}

static enum progress tell_of_size(struct attempt *attempt)
{
	if (attempt->watch.method)
		return give_up(
			attempt,
			"it has more pages, or writes more, than a pause of a second can deal with");
	return give_up(
		attempt,
		"it is too large to copy in a pause of a second, and its writes cannot be followed: that needs CONFIG_MEM_SOFT_DIRTY, or userfaultfd and Linux 6.7");
}

static void wait_to_retry(struct copier *copier)
{
	u64 end = monotonic_time() + RETRY_DELAY;

	while (monotonic_time() < end) {
		usleep(NAP_MICROSECONDS);
		copier->keep_up(copier);
	}
}

static enum progress pause_running(struct attempt *attempt)
{
	const struct pause_request request = { .patience = PATIENCE };
	enum progress progress = begin_pause(attempt, request);
	int tries;

	for (tries = 1; tries < MOST_TRIES && attempt->obstacle && attempt->may_pass; tries++) {
		wait_to_retry(attempt->copier);
		progress = begin_pause(attempt, request);
	}
	return progress;
}

static enum progress copy_round(struct attempt *attempt, unsigned int round)
{
	enum progress progress = pause_running(attempt);

	if (progress == COPY_UNFINISHED)
		progress = read_until(attempt, monotonic_time() + (FIRST_BUDGET << round));
	if (progress == COPY_UNFINISHED && round + 1 < MOST_ROUNDS && !fits_one_pause(attempt)) {
		progress = watch_writes(attempt);
		if (progress == COPY_DONE)
			return read_while_running(attempt);
	}
	if (progress == COPY_UNFINISHED)
		progress = read_until(attempt, attempt->paused_at + MT_LONGEST_WAIT);
	if (progress == COPY_DONE)
		progress = finish_copy(attempt);
	return progress == COPY_UNFINISHED ? tell_of_size(attempt) : progress;
}

static struct attempt begin_attempt(struct copier *copier, struct process_copy *copy)
{
	u64 room = least_headroom();

	/* The graph that is made from the words takes about as much again, and some must be left. */
	return (struct attempt){ .copier = copier,
				 .copy = copy,
				 .most_words = room / 4 / sizeof(u64),
				 .began = monotonic_time() };
}

static bool end_attempt(struct attempt *attempt, enum progress progress, char **obstacle)
{
	write_watch_close(&attempt->watch);
	attempt->copy->took = monotonic_time() - attempt->began;
	*obstacle = attempt->obstacle;
	return progress == COPY_DONE;
}

bool copy_running(struct copier *copier, struct process_copy *copy, char **obstacle)
{
	struct attempt attempt = begin_attempt(copier, copy);
	enum progress progress = COPY_UNFINISHED;
	unsigned int round;

	for (round = 0; progress == COPY_UNFINISHED; round++)
		progress = copy_round(&attempt, round);
	note_pause(&attempt);
	pause_end(&attempt.pause);
	return end_attempt(&attempt, progress, obstacle);
}

/* It has no more work to do, and so it waits for as long as the copy makes headway. */
bool copy_exiting(struct copier *copier, struct process_copy *copy, const struct mt_event *hold,
		  struct pause **pause, char **obstacle)
{
	const struct pause_request request = { .patience = EXIT_PATIENCE,
					       .holder = copier->engine,
					       .held_at = hold->time };
	struct attempt attempt = begin_attempt(copier, copy);
	enum progress progress = begin_pause(&attempt, request);

	copy->exiting_tid = hold->tid;
	while (progress == COPY_UNFINISHED && pause_holds(attempt.pause)) {
		pause_extend(attempt.pause, monotonic_time() + MT_LONGEST_WAIT);
		progress = read_until(&attempt, monotonic_time() + KEEP_UP_INTERVAL);
	}
	if (progress == COPY_DONE)
		progress = finish_copy(&attempt);
	if (progress == COPY_UNFINISHED)
		give_up(&attempt, "the reader was stuck for a second while it waited at its exit");
	note_pause(&attempt);
	*pause = attempt.pause;
	return end_attempt(&attempt, progress, obstacle);
}

void copy_free(struct process_copy *copy)
{
	image_free_pages(&copy->image);
	areas_free(&copy->image.areas);
	paused_threads_free(&copy->threads);
	vec_for_each(stack, &copy->stacks)
		vec_free(&stack->words);
	vec_free(&copy->stacks);
	vec_free(&copy->epoll_data);
}
