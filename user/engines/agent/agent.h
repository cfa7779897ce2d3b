/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the engines have in common whose heap calls an agent writes to a channel.
 * Where the module can be opened, it runs too, for everything but the heap.
 */
#ifndef ENGINES_AGENT_AGENT_H
#define ENGINES_AGENT_AGENT_H

#include "engines/agent/channel.h"
#include "engines/agent/execs.h"
#include "engines/agent/exits.h"
#include "engines/implementations.h"

struct agent {
	struct engine engine;
	struct engine *module; /* or NULL */
	struct engine_settings module_settings;
	const char *limitation; /* of the engine, if there is no module */
	struct channel channel;
	struct execs execs;
	struct exits exits;
	size_t most_rings;
	u64 reclaim_due;
	u64 deserted_since; /* or 0 */
};

static inline struct agent *agent_of(struct engine *engine)
{
	return container_of(engine, struct agent, engine);
}

/* The body of filter(). It is inline so that @admit is a direct call. */
mt_inline size_t keep_admitted(struct agent *agent, struct mt_event *events, size_t count,
			       bool (*admit)(struct agent *, struct mt_event *, u64 *),
			       u64 *nr_refused)
{
	size_t i, kept = 0;

	for (i = 0; i < count; i++) {
		if (!admit(agent, &events[i], nr_refused))
			continue;
		if (unlikely(kept != i))
			events[kept] = events[i];
		kept++;
	}
	return kept;
}

/* The caller then creates the channel. */
void agent_init(struct agent *agent, const struct engine_ops *ops,
		const struct engine_settings *settings);
/* For filter(). Returns whether @event goes on to the later stages. */
bool agent_admit(struct agent *agent, struct mt_event *event, u64 *nr_refused);
bool agent_list_files(struct engine *engine, u32 pid, open_file_list *files);
/* These two are for load_object(). The second is for the channel's, and comes last. */
void agent_load_modules_object(struct agent *agent, u32 object, struct binary *binary,
			       const struct unwind_table *table);
void agent_publish_object(struct agent *agent, u32 object, struct binary *binary,
			  const struct unwind_table *table, bool has_allocator);

/* As struct engine_ops has them. */
int agent_open(struct engine *engine);
int agent_start(struct engine *engine, u32 command_pid);
void agent_stop(struct engine *engine);
void agent_beat(struct engine *engine, struct mt_beat *beat);
void agent_wait(struct engine *engine, int milliseconds);
void agent_wake(struct engine *engine);
void agent_resume(struct engine *engine, u64 time);
struct binary *agent_open_object(struct engine *engine, u32 object, u32 pid);
bool agent_waits_for_object(struct engine *engine, u32 object);
bool agent_samples_object(struct engine *engine, u32 object);
bool agent_forget_object(struct engine *engine, u32 object, u64 unmapped_since);
void agent_maintain(struct engine *engine, const struct engine_progress *progress);
pid_list agent_find_vanished(struct engine *engine, const struct engine_progress *progress);
bool agent_targets_are_gone(struct engine *engine, const struct engine_progress *progress);

#endif
