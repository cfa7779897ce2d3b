// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The agent as an engine: a preloaded library writes the heap calls to a channel.
 * Where the module can be opened, it runs too, for everything but the heap.
 */
#include "engines/agent/channel.h"
#include "engines/agent/execs.h"
#include "engines/agent/exits.h"
#include "engines/agent/library.h"
#include "engines/agent/validate.h"
#include "engines/implementations.h"
#include "engines/module/device.h"
#include "symbols/python/interpreter.h"

#include <errno.h>

/* The module cannot wake a thread that waits on the channel, so its rings are polled. */
#define MODULE_POLL_MILLISECONDS 10
#define RECLAIM_INTERVAL (250 * MILLISECOND)

struct agent {
	struct engine engine;
	struct engine *module; /* or NULL */
	struct engine_settings module_settings;
	struct channel channel;
	struct execs execs;
	struct exits exits;
	size_t most_rings;
	u64 reclaim_due;
	u64 deserted_since; /* or 0 */
};

static struct agent *agent_of(struct engine *engine)
{
	return container_of(engine, struct agent, engine);
}

static void add_module(struct agent *agent)
{
	agent->module_settings = *agent->engine.settings;
	agent->module_settings.heap = false;
	agent->module_settings.sample_bytes = 0;
	agent->module = module_engine.create(&agent->module_settings);
}

static struct engine *agent_create(const struct engine_settings *settings)
{
	struct agent *agent = zalloc(sizeof(*agent));

	agent->engine.ops = &agent_engine;
	agent->engine.settings = settings;
	if (device_is_usable(settings->device))
		add_module(agent);
	if (channel_create(&agent->channel, settings) || library_preload(settings->user != NULL))
		return NULL;
	return &agent->engine;
}

static int agent_open(struct engine *engine)
{
	struct agent *agent = agent_of(engine);
	struct engine *module = agent->module;

	engine->records_heap = true;
	engine->has_coarse_times = true;
	engine->writes_after_exit = true;
	if (module) {
		if (module->ops->open(module))
			return -1;
		vec_for_each(ring, &module->rings)
			vec_push(&engine->rings, *ring);
	} else {
		engine->limitation =
			"without the module, mappings that the C library makes for itself, page faults, CPU samples and OOM kills were not recorded";
		engine->writes_exec_before_code = true;
	}
	agent->most_rings = engine->rings.count + MT_CHANNEL_RINGS;
	agent->execs.engine = engine;
	channel_connect(&agent->channel, engine);
	return 0;
}

static int agent_start(struct engine *engine, u32 command_pid)
{
	struct agent *agent = agent_of(engine);
	struct engine *module = agent->module;

	agent->channel.shared->launched_pid = command_pid;
	if (agent->channel.limit == LIMIT_FIXED)
		engine_notice(
			engine, false,
			"the preload engine takes %s of the address space that ulimit -v allows, so allocations fail earlier; set the limit within the command, as in sh -c 'ulimit -v KIB; exec PROGRAM'",
			size_text(engine->address_space).text);
	if (!module) {
		execs_expect(&agent->execs, command_pid, engine->settings->command[0],
			     *engine->now);
		return 0;
	}
	module->notices = engine->notices;
	module->now = engine->now;
	return module->ops->start(module, command_pid);
}

static void agent_stop(struct engine *engine)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		agent->module->ops->stop(agent->module);
	channel_stop(&agent->channel);
}

static void agent_finish(struct engine *engine, bool command_ran)
{
	struct agent *agent = agent_of(engine);
	bool some_escaped = command_ran && execs_finish(&agent->execs);

	if (some_escaped && agent->channel.shared->has_raised_limit)
		engine_notice(
			engine, false,
			"a program without the preload library may have had %s more address space than ulimit -v allows",
			size_text(engine->address_space).text);
	if (execs_are_pending(&agent->execs))
		library_keep();
	execs_free(&agent->execs);
}

static void agent_close(struct engine *engine, bool command_is_running)
{
	if (command_is_running || channel_has_writers(&agent_of(engine)->channel))
		library_keep();
}

static void agent_beat(struct engine *engine, struct mt_beat *beat)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		agent->module->ops->beat(agent->module, beat);
	else
		beat->now = monotonic_time();
	channel_beat(&agent->channel, beat);
}

static void agent_wait(struct engine *engine, int milliseconds)
{
	struct agent *agent = agent_of(engine);

	channel_wait(&agent->channel, engine,
		     agent->module ? MODULE_POLL_MILLISECONDS : milliseconds);
}

static void agent_wake(struct engine *engine)
{
	channel_wake_reader(&agent_of(engine)->channel);
}

/* The module records the agent's shmat() as it does the program's. */
static bool attaches_own_segment(struct agent *agent, const struct mt_event *event)
{
	return unlikely(event->type == MT_MMAP) && event->arg.map.flags & MT_MAP_SEGMENT &&
	       agent->module && segments_have(&agent->channel.segments, event->arg.map.fd);
}

/* Only its parent can tell that a worker was ended on purpose, as a pool's are, and not for memory. */
static void turn_into_exit(struct mt_event *report)
{
	u32 pid = report->arg.hold.pid;

	*report = (struct mt_event){ MT_EXIT, pid, pid, report->time,
				     .arg.exit.status = (u8)report->arg.hold.status };
}

/* Returns whether @event goes on to the later stages. */
static bool admit(struct agent *agent, struct mt_event *event, u64 *nr_refused)
{
	if (unlikely(!record_is_valid(event, agent->most_rings))) {
		(*nr_refused)++;
		return false;
	}
	if (likely(has_stack(event->type)))
		return !attaches_own_segment(agent, event);
	if (agent->module)
		execs_follow_module(&agent->execs, event);
	else
		execs_follow(&agent->execs, event);
	if (!agent->module && is_exec_report(event) && event->arg.hold.reason == MT_HOLD_CANCELLED)
		turn_into_exit(event);
	return !is_exec_report(event);
}

static size_t agent_filter(struct engine *engine, struct mt_event *events, size_t count,
			   u64 *nr_refused)
{
	size_t i, kept = 0;

	for (i = 0; i < count; i++) {
		if (!admit(agent_of(engine), &events[i], nr_refused))
			continue;
		if (unlikely(kept != i))
			events[kept] = events[i];
		kept++;
	}
	return kept;
}

/* Without the heap, the module holds no process. */
static void agent_resume(struct engine *engine, u64 time)
{
	channel_resume(&agent_of(engine)->channel, time);
}

static struct binary *agent_open_object(struct engine *engine, u32 object, u32 pid)
{
	struct agent *agent = agent_of(engine);

	if (is_channel_object(object)) {
		if (channel_is_vdso(&agent->channel, object))
			return binary_create_vdso();
		return binary_of_descriptor(channel_open_object(&agent->channel, object, pid));
	}
	if (agent->module)
		return agent->module->ops->open_object(agent->module, object, pid);
	errno = ENOENT;
	return NULL;
}

static bool agent_waits_for_object(struct engine *engine __attribute__((unused)), u32 object)
{
	return is_channel_object(object);
}

static bool agent_samples_object(struct engine *engine __attribute__((unused)), u32 object)
{
	return !is_channel_object(object);
}

static bool agent_load_object(struct engine *engine, u32 object, struct binary *binary,
			      const struct unwind_table *table)
{
	struct agent *agent = agent_of(engine);
	struct patch_plan plan;
	bool was_missed;

	if (!is_channel_object(object)) {
		if (agent->module)
			agent->module->ops->load_object(agent->module, object, binary, table);
		return false;
	}
	plan = plan_patches(binary, table);
	channel_give_patches(&agent->channel, object, &plan);
	if (!channel_give_rows(&agent->channel, object, table->rows.at, table->rows.count))
		engine_notice(
			engine, true,
			"there was no shared memory for the unwind rows of %s, so its stacks may be wrong",
			binary->path);
	if (python_layout_of(binary) &&
	    !channel_give_python(&agent->channel, object, python_layout_of(binary)))
		tell_of_unread_python(engine, binary, "there are too many interpreters");
	was_missed = channel_publish_object(&agent->channel, object);
	if (was_missed && (plan.patches.count || plan.lacks_patches))
		engine_notice(
			engine, true,
			"a process ran on before the reader was ready for the allocator in %s, so its calls may be missing",
			binary->path);
	vec_free(&plan.patches);
	return plan.has_malloc;
}

/* The channel's objects stay: processes hold pointers to them. */
static bool agent_forget_object(struct engine *engine, u32 object, u64 unmapped_since)
{
	struct engine *module = agent_of(engine)->module;

	return module && !is_channel_object(object) &&
	       module->ops->forget_object(module, object, unmapped_since);
}

/* A System V segment's id stands in the place of its inode. */
static bool agent_owns_mapping(struct engine *engine, const struct mt_maps_line *line)
{
	if (starts_with(line->path, "/SYSV"))
		return segments_have(&agent_of(engine)->channel.segments, line->inode);
	return starts_with(base_name(line->path), LIBRARY_NAME);
}

static void agent_maintain(struct engine *engine, const struct engine_progress *progress)
{
	struct agent *agent = agent_of(engine);

	if (progress->until > agent->reclaim_due) {
		channel_reclaim_rings(&agent->channel);
		execs_prune(&agent->execs, progress->until);
		agent->reclaim_due = progress->until + RECLAIM_INTERVAL;
	}
	if (agent->module)
		agent->module->ops->maintain(agent->module, progress);
}

static pid_list agent_find_vanished(struct engine *engine, const struct engine_progress *progress)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		return agent->module->ops->find_vanished(agent->module, progress);
	return exits_find(&agent->exits, progress->running, progress->until);
}

/* Whether a process has the channel attached, or has dropped it only for an exec. */
static bool has_clients(const struct agent *agent)
{
	return channel_has_writers(&agent->channel) || execs_are_pending(&agent->execs);
}

/* An exec detaches the channel, and its report may still be in a ring: so drain once more. */
static bool agent_targets_are_gone(struct engine *engine, const struct engine_progress *progress)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		return agent->module->ops->targets_are_gone(agent->module, progress);
	if (progress->running->count || has_clients(agent)) {
		agent->deserted_since = 0;
		return false;
	}
	if (!agent->deserted_since)
		agent->deserted_since = engine_time(engine);
	agent_wake(engine);
	return progress->until > agent->deserted_since;
}

const struct engine_ops agent_engine = {
	.name = "preload",
	.needs_command = true,
	.create = agent_create,
	.open = agent_open,
	.start = agent_start,
	.stop = agent_stop,
	.finish = agent_finish,
	.close = agent_close,
	.beat = agent_beat,
	.wait = agent_wait,
	.wake = agent_wake,
	.filter = agent_filter,
	.resume = agent_resume,
	.open_object = agent_open_object,
	.waits_for_object = agent_waits_for_object,
	.samples_object = agent_samples_object,
	.load_object = agent_load_object,
	.forget_object = agent_forget_object,
	.owns_mapping = agent_owns_mapping,
	.maintain = agent_maintain,
	.find_vanished = agent_find_vanished,
	.targets_are_gone = agent_targets_are_gone,
};
