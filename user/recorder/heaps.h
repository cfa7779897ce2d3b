/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which blocks lie in which of an allocator's separate heaps, such as mi_heap_new() makes.
 * When one is destroyed the trace gets a free for each, and so need know nothing of heaps.
 */
#ifndef RECORDER_HEAPS_H
#define RECORDER_HEAPS_H

#include "recorder/stream.h"

/* Zeroed is empty. */
struct heaps {
	struct map processes; /* struct process_heaps * by pid, of those that have used any */
};

bool heaps_follow_slowly(struct heaps *heaps, struct mt_event *call);

/* For every heap call. It takes the heap out of @call. Returns whether that goes on. */
static inline bool heaps_follow(struct heaps *heaps, struct mt_event *call)
{
	return likely(!call->arg.heap.heap && !heaps->processes.count) ||
	       heaps_follow_slowly(heaps, call);
}

/* For an event that changes_heap() is true of. The frees go to @stream. */
void heaps_change(struct heaps *heaps, const struct mt_event *event, const struct stream *stream);
void heaps_forget_process(struct heaps *heaps, u32 pid);
void heaps_free(struct heaps *heaps);

#endif
