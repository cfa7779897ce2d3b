// SPDX-License-Identifier: GPL-2.0-or-later
/* The preload engine: the loader puts the agent into the command, and into all that it starts. */
#include "engines/agent/agent.h"
#include "engines/agent/library.h"

static struct engine *preload_create(const struct engine_settings *settings)
{
	struct agent *agent = zalloc(sizeof(*agent));

	agent_init(agent, &preload_engine, settings);
	agent->limitation =
		"without the module, mappings that the C library makes for itself, page faults and CPU samples were not recorded";
	agent->execs.escape_text =
		"the preload library, so its heap is missing: it is static or setuid, LD_PRELOAD was cleared or replaced, or it failed to start";
	if (channel_create_for_preload(&agent->channel, settings) ||
	    library_preload(settings->user != NULL))
		return NULL;
	return &agent->engine;
}

static int preload_start(struct engine *engine, u32 command_pid)
{
	const struct agent *agent = agent_of(engine);

	if (agent->channel.limit == LIMIT_FIXED)
		engine_notice(
			engine, false,
			"the preload engine takes %s of the address space that ulimit -v allows, so allocations fail earlier; set the limit within the command, as in sh -c 'ulimit -v KIB; exec PROGRAM'",
			size_text(engine->address_space).text);
	return agent_start(engine, command_pid);
}

static void preload_finish(struct engine *engine, bool command_ran)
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

static void preload_close(struct engine *engine, bool command_is_running)
{
	if (command_is_running || channel_has_writers(&agent_of(engine)->channel))
		library_keep();
}

static size_t preload_filter(struct engine *engine, struct mt_event *events, size_t count,
			     u64 *nr_refused)
{
	return keep_admitted(agent_of(engine), events, count, agent_admit, nr_refused);
}

/* A System V segment's id stands in the place of its inode. */
static bool preload_owns_mapping(struct engine *engine, const struct mt_maps_line *line)
{
	if (starts_with(line->path, "/SYSV"))
		return segments_have(&agent_of(engine)->channel.segments, line->inode);
	return starts_with(base_name(line->path), LIBRARY_NAME);
}

static bool preload_load_object(struct engine *engine, u32 object, struct binary *binary,
				const struct unwind_table *table)
{
	struct agent *agent = agent_of(engine);
	struct patch_plan plan;

	if (!is_channel_object(object)) {
		agent_load_modules_object(agent, object, binary, table);
		return false;
	}
	plan = plan_patches(binary, table);
	channel_give_patches(&agent->channel, object, &plan);
	agent_publish_object(agent, object, binary, table,
			     plan.patches.count || plan.lacks_patches);
	vec_free(&plan.patches);
	return plan.has_malloc;
}

const struct engine_ops preload_engine = {
	.name = "preload",
	.needs_command = true,
	.create = preload_create,
	.open = agent_open,
	.start = preload_start,
	.stop = agent_stop,
	.finish = preload_finish,
	.close = preload_close,
	.beat = agent_beat,
	.wait = agent_wait,
	.wake = agent_wake,
	.filter = preload_filter,
	.resume = agent_resume,
	.open_object = agent_open_object,
	.waits_for_object = agent_waits_for_object,
	.samples_object = agent_samples_object,
	.load_object = preload_load_object,
	.forget_object = agent_forget_object,
	.list_files = agent_list_files,
	.owns_mapping = preload_owns_mapping,
	.maintain = agent_maintain,
	.find_vanished = agent_find_vanished,
	.targets_are_gone = agent_targets_are_gone,
};
