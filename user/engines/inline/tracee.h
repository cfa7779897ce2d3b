/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A process under ptrace, for the length of one visit. Each visit has a thread of its own, whose
 * end lets go of every thread at one instant, even of one that never stopped. The reader's death
 * does the same, so no step may leave the process in a state from which it cannot run on.
 */
#ifndef ENGINES_INLINE_TRACEE_H
#define ENGINES_INLINE_TRACEE_H

#include "arch/threads.h"
#include "proc/maps.h"

#include <pthread.h>
#include <semaphore.h>

struct tracee_thread {
	u32 tid;
	thread_registers registers; /* as it is to go on with them */
	u32 seccomp_mode, nr_filters;
	bool has_shadow_stack;
	char earlier_call[192]; /* for registers_read() */
};

struct tracee {
	u32 pid;
	u64 deadline; /* of any wait */
	/* Optional. For a thread that the engine holds, and that can stop only once it is let go. */
	void (*on_interrupted)(struct tracee *tracee);
	/* These three are set once the threads have stopped. */
	VEC(struct tracee_thread) threads;
	int memory;
	struct maps maps;
	/* Why the visit failed, as a clause. */
	char *obstacle;
	bool may_pass, is_gone;
};

struct visit {
	struct tracee tracee;
	int (*run)(struct visit *visit);
	int result;
	pthread_t thread;
	u32 tid;
};

/* Until the end, the visit's thread owns whatever run() uses. Returns what that did. */
void visit_begin(struct visit *visit);
int visit_end(struct visit *visit);
/* Between the two: wait until the visit posts @done. */
void visit_await(struct visit *visit, sem_t *done);
/* Returns false if a signal came, or a few milliseconds passed, before @semaphore was posted. */
bool takes_within_tick(sem_t *semaphore);

/* These note an obstacle, and return -1. The second is for one that another visit may not meet. */
int refuse(struct tracee *tracee, const char *pattern, ...) printf_like(2);
int postpone(struct tracee *tracee, const char *pattern, ...) printf_like(2);

/* All that follow are for a visit's thread, and note an obstacle when they fail. */

/* It runs on. Returns 1 if it has gone. */
int seize_thread(struct tracee *tracee, u32 tid);
int stop_all_threads(struct tracee *tracee);
/* Wait for a seized thread's exec, and stop the new program. It gives up when @is_off says so. */
int stop_after_exec(struct tracee *tracee, u32 tid, bool (*is_off)(void *), void *context);

enum stop_kind { STOP_FAILED = -1, STOP_PLAIN, STOP_CALL, STOP_EXEC, STOP_SIGNAL, STOP_GONE };

/* Let it run to the next entry or return of a system call. Sets @signal for STOP_SIGNAL. */
enum stop_kind step_thread(struct tracee *tracee, u32 tid, int *signal);
/* From any stop to a plain one, with @signal delivered, and read its registers there. */
int settle_thread(struct tracee *tracee, struct tracee_thread *thread, int signal);
int get_registers(struct tracee *tracee, u32 tid, thread_registers *registers);
int set_registers(struct tracee *tracee, u32 tid, const thread_registers *registers);

/* These two note no obstacle. The first is a visit's last step, for the signals that came during it. */
void let_signals_end_calls(struct tracee *tracee);
bool peek(const struct tracee *tracee, u64 address, void *bytes, size_t size);
/* Code can be written too. */
int poke(struct tracee *tracee, u64 address, const void *bytes, size_t size);

#endif
