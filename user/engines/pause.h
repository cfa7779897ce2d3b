/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stopping every thread of a process while the caller reads its memory. A thread of the reader's
 * keeps them stopped, and lets go at the deadline even if the caller is stuck.
 */
#ifndef ENGINES_PAUSE_H
#define ENGINES_PAUSE_H

#include "arch/threads.h"
#include "engines/engine.h"

struct paused_thread {
	u32 tid;
	thread_registers registers;
	word_vector vectors; /* the contents of those registers */
};

typedef VEC(struct paused_thread) paused_threads;

struct pause_request {
	u32 pid;
	u64 patience; /* for the threads to stop */
	u64 until; /* by the reader's clock */
	struct map *restarts; /* zeroed before the first pause. Its values are to be freed */
	/* If the engine holds one of its threads, as for an exit; otherwise NULL. */
	struct engine *holder;
	u64 held_at;
};

/* Returns NULL and an @obstacle to free, which is NULL too if the process has gone. */
struct pause *pause_begin(const struct pause_request *request, char **obstacle, bool *may_pass);
/* They are the pause's, but the caller may take them. */
paused_threads *pause_threads(struct pause *pause);
void pause_extend(struct pause *pause, u64 until);
/* Whether they have been stopped all along. */
bool pause_holds(const struct pause *pause);
/* A userfaultfd for the process's memory, or -1. This writes to a stack, and renews the threads. */
int pause_open_userfaultfd(struct pause *pause);
/* Some kernels let only the thread that traces a process read its PROT_NONE pages. */
bool pause_read_page(struct pause *pause, u64 address, void *page);
/* Frees *@pause, unless that is NULL already. */
void pause_end(struct pause **pause);

void paused_threads_free(paused_threads *threads);

#endif
