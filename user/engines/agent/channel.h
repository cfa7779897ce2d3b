/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of memtrace/agent/channel.h. It trusts nothing that it reads there. */
#ifndef ENGINES_AGENT_CHANNEL_H
#define ENGINES_AGENT_CHANNEL_H

#include "engines/agent/namespaces.h"
#include "engines/agent/patches.h"
#include "engines/agent/segments.h"
#include "engines/engine.h"

#include <memtrace/agent/channel.h>

/* The command's limit on address space, and whether it could be raised for the channel. */
enum address_limit { LIMIT_NONE, LIMIT_RAISED, LIMIT_FIXED };

/* What the reader knows of a ring. Its area is NULL until the drain thread has made it. */
struct channel_ring {
	char *area;
	/* The main thread's. */
	u64 last_head; /* at the last look for idle rings */
	u64 trimmed_head; /* at which its memory was last given back */
};

struct channel {
	struct mt_channel *shared;
	struct segments segments;
	struct namespaces namespaces; /* the main thread's */
	int id; /* of the first segment */
	u32 ring_bytes;
	size_t nr_patches, nr_python_layouts;
	u64 address_space;
	enum address_limit limit;
	/* The segment that the rows of small objects go into. */
	struct row_segment {
		u32 number;
		struct mt_row *rows;
		size_t count, capacity;
	} open_rows;
	size_t nr_row_segments, rows_bytes;
	u32 wakes_seen; /* the drain thread's */
	_Atomic u32 nr_rings; /* it publishes their areas */
	struct channel_ring rings[MT_CHANNEL_RINGS];
};

/* Puts its id into the environment, for the command. */
int channel_create_for_preload(struct channel *channel, const struct engine_settings *settings);
int channel_create_in_file(struct channel *channel, const struct engine_settings *settings,
			   const char *name);
/* Adds its rings to @engine's, after the module's if there are any. For the main thread. */
void channel_connect(struct channel *channel, struct engine *engine);
void channel_stop(struct channel *channel);

/* Takes the time from @beat, and adds the channel's losses to it. */
void channel_beat(struct channel *channel, struct mt_beat *beat);
/* It first adds a ring to @engine, or gives the segments to another user, if that is asked for. */
void channel_wait(struct channel *channel, struct engine *engine, int milliseconds);
/* Safe in a signal handler. */
void channel_wake_reader(struct channel *channel);

void channel_resume(struct channel *channel, u64 time);
/* Returns false if the request has been withdrawn. */
bool channel_answer(struct channel *channel, u32 ticket);
/* Let the agent go on, however far its request has got. */
void channel_end_request(struct channel *channel, u32 ticket);
/* @state is a ticket, or one more once it has been answered. */
bool channel_has_request(const struct channel *channel, u32 state);
/* It is never known for a channel in a file. */
bool channel_has_writers(const struct channel *channel);
/* Unlock the rings of processes that were killed in mid-record, and give back idle ones' memory. */
void channel_reclaim_rings(struct channel *channel);

/* channel_objects.c */
static inline bool is_channel_object(u32 object)
{
	return object >= MT_CHANNEL_FIRST_OBJECT;
}

bool channel_is_vdso(const struct channel *channel, u32 object);
/* As a process would for a mapping of its own. Returns 0 if there is no room. */
u32 channel_claim_object(struct channel *channel, u32 pid, const struct mt_maps_line *line);
u32 channel_claim_vdso(struct channel *channel);
/* A string to free. */
char *channel_object_path(const struct channel *channel, u32 object);
/* Returns a descriptor, or -1 and an errno. */
int channel_open_object(const struct channel *channel, u32 object, u32 pid);
void channel_give_patches(struct channel *channel, u32 object, const struct patch_plan *plan);
void channel_give_hooks(struct channel *channel, u32 object);
/* These two return false if there is no room. */
bool channel_give_python(struct channel *channel, u32 object,
			 const struct mt_python_layout *layout);
bool channel_give_rows(struct channel *channel, u32 object, const struct mt_row *rows,
		       size_t count);
/* After those. Returns whether a process has run the code without waiting for this. */
bool channel_publish_object(struct channel *channel, u32 object);

#endif
