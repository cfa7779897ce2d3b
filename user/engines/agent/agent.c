// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/agent/agent.h"
#include "engines/agent/validate.h"
#include "engines/module/device.h"
#include "symbols/python/interpreter.h"

#include <errno.h>

/* The module cannot wake a thread that waits on the channel, so its rings are polled. */
#define MODULE_POLL_MILLISECONDS 10
#define RECLAIM_INTERVAL (250 * MILLISECOND)

static void add_module(struct agent *agent)
{
	agent->module_settings = *agent->engine.settings;
	agent->module_settings.heap = false;
	agent->module_settings.sample_bytes = 0;
	agent->module_settings.pools = (struct pools){};
	agent->module = module_engine.create(&agent->module_settings);
}

void agent_init(struct agent *agent, const struct engine_ops *ops,
		const struct engine_settings *settings)
{
	agent->engine.ops = ops;
	agent->engine.settings = settings;
	if (device_is_usable(settings->device))
		add_module(agent);
}

int agent_open(struct engine *engine)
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
		engine->limitation = agent->limitation;
		engine->misses_kills = true;
		engine->writes_exec_before_code = true;
	}
	agent->most_rings = engine->rings.count + MT_CHANNEL_RINGS;
	agent->execs.engine = engine;
	channel_connect(&agent->channel, engine);
	return 0;
}

int agent_start(struct engine *engine, u32 command_pid)
{
	struct agent *agent = agent_of(engine);
	struct engine *module = agent->module;

	agent->channel.shared->launched_pid = command_pid;
	if (!module) {
		if (command_pid)
			execs_expect(&agent->execs, command_pid, engine->settings->command[0],
				     *engine->now);
		return 0;
	}
	module->notices = engine->notices;
	module->now = engine->now;
	return module->ops->start(module, command_pid);
}

void agent_stop(struct engine *engine)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		agent->module->ops->stop(agent->module);
	channel_stop(&agent->channel);
}

void agent_beat(struct engine *engine, struct mt_beat *beat)
{
	struct agent *agent = agent_of(engine);

	if (agent->module)
		agent->module->ops->beat(agent->module, beat);
	else
		beat->now = monotonic_time();
	channel_beat(&agent->channel, beat);
}

void agent_wait(struct engine *engine, int milliseconds)
{
	struct agent *agent = agent_of(engine);

	channel_wait(&agent->channel, engine,
		     agent->module ? MODULE_POLL_MILLISECONDS : milliseconds);
}

void agent_wake(struct engine *engine)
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

bool agent_admit(struct agent *agent, struct mt_event *event, u64 *nr_refused)
{
	if (unlikely(!record_is_valid(event, agent->most_rings,
				      agent->engine.settings->pools.names.count))) {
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

bool agent_list_files(struct engine *engine, u32 pid, open_file_list *files)
{
	struct engine *module = agent_of(engine)->module;

	return module && module->ops->list_files(module, pid, files);
}

/* Without the heap, the module holds no process. */
void agent_resume(struct engine *engine, u64 time)
{
	channel_resume(&agent_of(engine)->channel, time);
}

struct binary *agent_open_object(struct engine *engine, u32 object, u32 pid)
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

bool agent_waits_for_object(struct engine *engine __attribute__((unused)), u32 object)
{
	return is_channel_object(object);
}

bool agent_samples_object(struct engine *engine __attribute__((unused)), u32 object)
{
	return !is_channel_object(object);
}

void agent_load_modules_object(struct agent *agent, u32 object, struct binary *binary,
			       const struct unwind_table *table)
{
	if (agent->module)
		agent->module->ops->load_object(agent->module, object, binary, table);
}

void agent_publish_object(struct agent *agent, u32 object, struct binary *binary,
			  const struct unwind_table *table, bool has_allocator)
{
	struct engine *engine = &agent->engine;

	if (!channel_give_rows(&agent->channel, object, table->rows.at, table->rows.count))
		engine_notice(
			engine, true,
			"there was no shared memory for the unwind rows of %s, so its stacks may be wrong",
			binary->path);
	if (python_layout_of(binary) &&
	    !channel_give_python(&agent->channel, object, python_layout_of(binary)))
		tell_of_unread_python(engine, binary, "there are too many interpreters");
	if (channel_publish_object(&agent->channel, object) && has_allocator)
		engine_notice(
			engine, true,
			"a process ran on before the reader was ready for the allocator in %s, so its calls may be missing",
			binary->path);
}

/* The channel's objects stay: processes hold pointers to them. */
bool agent_forget_object(struct engine *engine, u32 object, u64 unmapped_since)
{
	struct engine *module = agent_of(engine)->module;

	return module && !is_channel_object(object) &&
	       module->ops->forget_object(module, object, unmapped_since);
}

void agent_maintain(struct engine *engine, const struct engine_progress *progress)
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

pid_list agent_find_vanished(struct engine *engine, const struct engine_progress *progress)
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
bool agent_targets_are_gone(struct engine *engine, const struct engine_progress *progress)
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
