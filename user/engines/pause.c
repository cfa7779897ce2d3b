// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/pause.h"
#include "engines/blocked_calls.h"
#include "engines/inline/loan.h"
#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define MOST_VECTOR_WORDS 2048
#define USER_FAULTS_ONLY 1 /* which older headers lack */

struct pause {
	struct visit visit;
	struct pause_request request;
	_Atomic u64 until;
	_Atomic bool is_over;
	/* The visit's thread owns the rest from a post of @asked to the next of @answered. */
	sem_t asked, answered;
	void (*_Atomic errand)(struct pause *pause); /* NULL asks for the end */
	int result;
	u64 address;
	void *page;
	paused_threads threads;
};

static struct pause *pause_of(struct tracee *tracee)
{
	return container_of(tracee, struct pause, visit.tracee);
}

static void release_hold(struct tracee *tracee)
{
	const struct pause_request *request = &pause_of(tracee)->request;

	request->holder->ops->resume(request->holder, request->held_at);
}

static word_vector read_vectors(u32 tid)
{
	u64 words[MOST_VECTOR_WORDS];
	word_vector vectors = {};
	const unsigned int *set;
	size_t i;

	for (set = vector_register_sets; *set; set++) {
		struct iovec room = { words, sizeof(words) };

		if (ptrace(PTRACE_GETREGSET, tid, *set, &room))
			continue;
		for (i = 0; i < room.iov_len / sizeof(*words); i++)
			if (words[i])
				vec_push(&vectors, words[i]);
		break;
	}
	return vectors;
}

void paused_threads_free(paused_threads *threads)
{
	vec_for_each(thread, threads)
		vec_free(&thread->vectors);
	vec_free(threads);
}

static void note_threads(struct pause *pause)
{
	paused_threads_free(&pause->threads);
	vec_for_each(thread, &pause->visit.tracee.threads)
		vec_push(&pause->threads, (struct paused_thread){ thread->tid, thread->registers,
								  read_vectors(thread->tid) });
}

/* Only a process can make one for itself. Its own descriptor is closed again at once. */
static void borrow_userfaultfd(struct pause *pause)
{
	struct tracee *tracee = &pause->visit.tracee;
	struct loan loan = { tracee };
	s64 fd;

	tracee->deadline = pause->until;
	fd = loan_open(&loan, SYS_userfaultfd,
		       (const u64[NR_CALL_ARGS]){ O_CLOEXEC | USER_FAULTS_ONLY });
	if (fd >= 0)
		pause->result = copy_descriptor(tracee->pid, (int)fd);
	loan_end(&loan);
	note_threads(pause);
}

static void peek_page(struct pause *pause)
{
	if (peek(&pause->visit.tracee, pause->address, pause->page, PAGE_BYTES))
		pause->result = 0;
}

static void serve(struct pause *pause)
{
	while (monotonic_time() < pause->until) {
		if (!takes_within_tick(&pause->asked))
			continue;
		if (!pause->errand)
			return;
		pause->errand(pause);
		sem_post(&pause->answered);
	}
}

/* Its last post is for whatever the caller is waiting for, or will be. */
static int keep_stopped(struct visit *visit)
{
	struct pause *pause = pause_of(&visit->tracee);
	int result = 0;

	if (pause->request.holder)
		visit->tracee.on_interrupted = release_hold;
	else
		result = check_transfers(&visit->tracee);
	result = result ?: stop_all_threads(&visit->tracee);
	if (!result) {
		keep_timeouts(&visit->tracee, pause->request.restarts);
		note_threads(pause);
		sem_post(&pause->answered);
		serve(pause);
		note_restarts(&visit->tracee, pause->request.restarts);
	}
	pause->is_over = true;
	sem_post(&pause->answered);
	return result;
}

/* Returns the obstacle. */
static char *finish(struct pause *pause)
{
	struct tracee *tracee = &pause->visit.tracee;
	char *obstacle;

	pause->errand = NULL;
	sem_post(&pause->asked);
	visit_end(&pause->visit);
	obstacle = tracee->is_gone ? NULL : tracee->obstacle;
	if (!obstacle)
		free(tracee->obstacle);
	paused_threads_free(&pause->threads);
	free(pause);
	return obstacle;
}

struct pause *pause_begin(const struct pause_request *request, char **obstacle, bool *may_pass)
{
	struct pause *pause = zalloc(sizeof(*pause));

	pause->request = *request;
	pause->until = request->until;
	pause->visit.run = keep_stopped;
	pause->visit.tracee.pid = request->pid;
	pause->visit.tracee.deadline = monotonic_time() + request->patience;
	sem_init(&pause->asked, 0, 0);
	sem_init(&pause->answered, 0, 0);
	visit_begin(&pause->visit);
	visit_await(&pause->visit, &pause->answered);
	*obstacle = NULL;
	if (pause->threads.count)
		return pause;
	*may_pass = pause->visit.tracee.may_pass;
	*obstacle = finish(pause);
	return NULL;
}

paused_threads *pause_threads(struct pause *pause)
{
	return &pause->threads;
}

void pause_extend(struct pause *pause, u64 until)
{
	pause->until = until;
}

bool pause_holds(const struct pause *pause)
{
	return !pause->is_over;
}

/* Returns -1 if it fails, or if the pause is over. */
static int run_errand(struct pause *pause, void (*errand)(struct pause *pause))
{
	if (pause->is_over)
		return -1;
	pause->result = -1;
	pause->errand = errand;
	sem_post(&pause->asked);
	visit_await(&pause->visit, &pause->answered);
	return pause->result;
}

int pause_open_userfaultfd(struct pause *pause)
{
	return run_errand(pause, borrow_userfaultfd);
}

bool pause_read_page(struct pause *pause, u64 address, void *page)
{
	pause->address = address;
	pause->page = page;
	return !run_errand(pause, peek_page);
}

void pause_end(struct pause **pause)
{
	if (*pause)
		free(finish(*pause));
	*pause = NULL;
}
