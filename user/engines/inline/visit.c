// SPDX-License-Identifier: GPL-2.0-or-later
/* A visit's thread, and its obstacles. */
#include "engines/inline/ticks.h"
#include "engines/inline/tracee.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TICK (5 * MILLISECOND)
#define STACK_BYTES (256 << 10)

__thread sigjmp_buf *volatile tick_escape;

static void on_tick(int number __attribute__((unused)))
{
	if (tick_escape)
		siglongjmp(*tick_escape, 1);
}

static void *run(void *context)
{
	struct visit *visit = context;
	sigset_t others;

	visit->tid = syscall(SYS_gettid);
	sigfillset(&others);
	sigdelset(&others, TICK_SIGNAL);
	pthread_sigmask(SIG_SETMASK, &others, NULL);
	/* If this thread had to wait its turn among busy ones, so would those that it has stopped. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	visit->result = visit->run(visit);
	let_signals_end_calls(&visit->tracee);
	return NULL;
}

void visit_begin(struct visit *visit)
{
	pthread_attr_t attributes;

	visit->tracee = (struct tracee){ visit->tracee.pid, visit->tracee.deadline, .memory = -1 };
	sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	if (pthread_create(&visit->thread, &attributes, run, visit))
		out_of_memory();
	pthread_attr_destroy(&attributes);
}

static struct timespec next_tick(void)
{
	u64 end = read_clock(CLOCK_REALTIME) + TICK;

	return (struct timespec){ (time_t)(end / SECOND), (long)(end % SECOND) };
}

bool takes_within_tick(sem_t *semaphore)
{
	struct timespec time = next_tick();

	return !sem_timedwait(semaphore, &time);
}

void visit_await(struct visit *visit, sem_t *done)
{
	while (!takes_within_tick(done))
		pthread_kill(visit->thread, TICK_SIGNAL);
}

static bool joins_within_tick(pthread_t thread)
{
	struct timespec time = next_tick();

	return pthread_timedjoin_np(thread, NULL, &time) != ETIMEDOUT;
}

int visit_end(struct visit *visit)
{
	struct tracee *tracee = &visit->tracee;

	while (!joins_within_tick(visit->thread))
		pthread_kill(visit->thread, TICK_SIGNAL);
	/* A thread can be joined a moment before it lets go of its tracees. */
	while (!syscall(SYS_tgkill, getpid(), visit->tid, 0))
		usleep(1);
	if (tracee->memory >= 0)
		close(tracee->memory);
	vec_free(&tracee->threads);
	maps_free(&tracee->maps);
	return visit->result;
}

/* The first is the cause of any others. */
static void note_obstacle(struct tracee *tracee, bool may_pass, const char *pattern, va_list args)
{
	if (tracee->obstacle)
		return;
	tracee->obstacle = format_list(pattern, args);
	tracee->may_pass = may_pass;
}

int refuse(struct tracee *tracee, const char *pattern, ...)
{
	va_list args;

	va_start(args, pattern);
	note_obstacle(tracee, false, pattern, args);
	va_end(args);
	return -1;
}

int postpone(struct tracee *tracee, const char *pattern, ...)
{
	va_list args;

	va_start(args, pattern);
	note_obstacle(tracee, true, pattern, args);
	va_end(args);
	return -1;
}
