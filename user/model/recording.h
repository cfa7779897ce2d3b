/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a recording was made, and what it is known to lack. */
#ifndef MODEL_RECORDING_H
#define MODEL_RECORDING_H

#include "base/event.h"

struct notice {
	char *text;
	bool incomplete;
};

/* Zeroed is a recording that has not started. */
struct recording {
	u64 started, ended; /* monotonic */
	u64 wall_time; /* at the start */
	u64 flags, cpu_period, fault_period, sample_bytes, idle_time;
	u64 kernel_sample_bytes; /* 0 unless the kernel's memory was recorded */
	u64 machine; /* ELF's number for its CPU */
	u64 page_bytes;
	char *host, *kernel, *command;
	u64 lost[MT_NR_LOSSES];
	VEC(struct notice) notices;
};

void recording_start(struct recording *recording, const struct mt_event *event);
void recording_add_notice(struct recording *recording, const struct mt_event *event);
void recording_add_losses(struct recording *recording, const struct mt_event *event);
void recording_free(struct recording *recording);

/* As uname names it. */
const char *recording_cpu(const struct recording *recording);
/* False if anything was lost that totals depend on. */
bool recording_is_complete(const struct recording *recording);
/* How many blocks of @size one recorded block stands for. */
double sample_weight(const struct recording *recording, u64 size);

static inline bool recording_has_heap(const struct recording *recording)
{
	return recording->flags & MT_TRACE_HEAP;
}

static inline bool recording_finds_lost(const struct recording *recording)
{
	return recording->flags & MT_TRACE_FINDS_LOST;
}

static inline u64 recording_page_bytes(const struct recording *recording)
{
	return recording->page_bytes ?: MT_SMALLEST_PAGE;
}

static inline u64 bytes_a_fault_sample(const struct recording *recording)
{
	return recording->fault_period * recording_page_bytes(recording);
}

/* Of a job: whether any of its traces was recorded with --no-events. */
static inline bool recording_lacks_events(const struct recording *recording)
{
	return recording->flags & MT_TRACE_NO_EVENTS;
}

/*
 * Whether the sites can be read after @event. Without events, a moment or the end of a process
 * takes many records. Calls may come from the other traces of a job.
 */
static inline bool levels_are_whole(const struct recording *recording, const struct mt_event *event)
{
	if (!recording_lacks_events(recording))
		return true;
	return event->type == MT_MOMENT || event->type == MT_OOM || has_stack(event->type);
}

/* 0 for a @time before the start. */
static inline u64 time_since_start(const struct recording *recording, u64 time)
{
	return less(time, recording->started);
}

#endif
