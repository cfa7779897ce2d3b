/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of memtrace/channel.h. It trusts nothing that it reads there. */
#ifndef ENGINES_AGENT_CHANNEL_H
#define ENGINES_AGENT_CHANNEL_H

#include "base/event.h"
#include "capture/rings.h"

#include <memtrace/channel.h>

struct channel {
	struct mt_channel *shared;
	int id;
	u32 ring_bytes;
	u64 end_of_stacks; /* ids */
	size_t nr_rows;
	u32 wakes; /* the drain thread's */
	u64 refused; /* records */
};

/* Sets the environment for a command that is to run as @user, which may be NULL. */
int channel_create(struct channel *channel, const char *user, u32 ring_bytes);
/* Adds its rings to the module's, if there are any. */
void channel_connect(struct channel *channel, struct ring_set *set, u64 sample_bytes);
void channel_stop(struct channel *channel);

/* For the drain thread. Adds the channel's losses to the module's. */
void channel_beat(struct channel *channel, struct mt_beat *beat);
void channel_wait(struct channel *channel, int milliseconds);
/* Safe in a signal handler. */
void channel_kick(struct channel *channel);

void channel_resume(struct channel *channel, u64 time);
bool channel_has_writers(const struct channel *channel);
/* A process that is killed in mid-record keeps its ring. */
void channel_unlock_abandoned(struct channel *channel);

bool channel_is_vdso(const struct channel *channel, u32 object);
/* Returns a descriptor, or -1 and an errno. */
int channel_open_object(const struct channel *channel, u32 object, u32 pid);
void channel_give_rows(struct channel *channel, u32 object, const struct mt_row *rows,
		       size_t count);

/* Whether the stages of a capture can take this record safely. */
static inline bool channel_allows(const struct channel *channel, const struct mt_event *event)
{
	if (likely(is_heap_call(event->type)) || event->type == MT_RELEASING)
		return !event->arg.heap.pool;
	if (event->type == MT_RAW_STACK)
		return event->arg.frames.id < channel->end_of_stacks;
	if (event->type == MT_STACK_COPY)
		return event->arg.copy.id < MT_STACK_SLOTS;
	if (event->type == MT_CODE)
		return event->arg.code.object < MT_CHANNEL_FIRST_OBJECT + MT_CHANNEL_OBJECTS;
	if (!mt_layouts[event->type].nr_texts)
		return event->type < MT_TRACE;
	return (event->type < MT_TRACE || event->type == MT_NOTICE) &&
	       event->text[0].size + event->text[1].size <= MAX_TEXT_BYTES;
}

#endif
