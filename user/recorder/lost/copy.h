/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A process's pointers and registers as they were at one instant. */
#ifndef RECORDER_LOST_COPY_H
#define RECORDER_LOST_COPY_H

#include "recorder/lost/image.h"
#include "symbols/data/frames.h"

struct process_copy {
	u32 pid;
	u32 exiting_tid; /* or 0 */
	struct mt_beat instant; /* the rings' clock and their losses */
	struct image image;
	paused_threads threads;
	VEC(struct stack_copy) stacks; /* one for each of those */
	word_vector epoll_data;
	u64 bytes, unread; /* of its pages */
	u64 took, paused; /* the second is the longest pause */
};

struct copier {
	struct engine *engine;
	const struct page_tools *tools;
	/* Called now and then while the process runs. It may begin another copy, of one that exits. */
	void (*keep_up)(struct copier *copier);
	struct map restarts; /* for each pause */
};

/*
 * These two fill in a copy that has only its pid and an empty image. They return false if that fails, and then an
 * @obstacle to free, unless the process has gone.
 */
bool copy_running(struct copier *copier, struct process_copy *copy, char **obstacle);
/* The caller ends *@pause, which may be NULL, once it has seen all that it wants of the process. */
bool copy_exiting(struct copier *copier, struct process_copy *copy, const struct mt_event *hold,
		  struct pause **pause, char **obstacle);
void copy_free(struct process_copy *copy);

#endif
