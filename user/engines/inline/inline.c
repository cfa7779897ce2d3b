// SPDX-License-Identifier: GPL-2.0-or-later
#include "engines/inline/inline.h"
#include "engines/inline/rights.h"
#include "proc/procfs.h"

#include <unistd.h>

static struct inliner *inliner_of(struct engine *engine)
{
	return container_of(engine, struct inliner, agent.engine);
}

static struct engine *inline_create(const struct engine_settings *settings)
{
	struct inliner *inliner = zalloc(sizeof(*inliner));
	struct agent *agent = &inliner->agent;

	if (!proc_is_ours()) {
		say("/proc is that of another pid namespace; mount one for this, as with unshare --mount-proc");
		free(inliner);
		return NULL;
	}
	agent_init(agent, &inline_engine, settings);
	agent->limitation =
		"without the module, mappings and brief programs that go past the C library, page faults and CPU samples were not recorded";
	agent->execs.escape_text =
		"the agent, so its heap is missing: it is setuid, it ended before it could be attached to, or the reader was behind";
	agent->engine.needs_files = true;
	agent->engine.hooks_functions = true;
	if (image_create(&inliner->image) ||
	    channel_create_in_file(&agent->channel, settings, inliner->image.channel_name))
		return NULL;
	inliner->files[LENT_IMAGE] = inliner->image.fd;
	inliner->files[LENT_CHANNEL] = agent->channel.segments.file;
	return &agent->engine;
}

static int inline_start(struct engine *engine, u32 command_pid)
{
	struct inliner *inliner = inliner_of(engine);
	autofree char *obstacle = NULL;

	if (targets_check(inliner) || agent_start(engine, command_pid))
		return -1;
	inliner->command_pid = command_pid;
	inliner->started_at = engine_time(engine);
	obstacle = command_pid ? begin_launch(inliner, command_pid) : NULL;
	return obstacle ? fail("cannot trace %s: %s", engine->settings->command[0], obstacle) : 0;
}

/* The command has been let go by the time that any records are taken. */
static void await_launch(struct inliner *inliner)
{
	if (unlikely(inliner->launch))
		targets_note(inliner, inliner->command_pid, end_launch(inliner));
}

static void inline_stop(struct engine *engine)
{
	struct inliner *inliner = inliner_of(engine);

	await_launch(inliner);
	agent_stop(engine);
	inliner->stopped_at = engine_time(engine);
	inliner->was_cut = targets_detach(inliner);
}

static void inline_finish(struct engine *engine, bool command_ran)
{
	struct agent *agent = agent_of(engine);

	if (inliner_of(engine)->was_cut)
		execs_excuse(&agent->execs, inliner_of(engine)->stopped_at);
	if (command_ran && !engine->has_failed) {
		execs_finish(&agent->execs);
		tell_of_missing_pools(engine);
	}
	execs_free(&agent->execs);
}

static void inline_close(struct engine *engine __attribute__((unused)),
			 bool command_is_running __attribute__((unused)))
{
}

mt_out_of_line void translate_ids(struct namespaces *namespaces, struct mt_event *event)
{
	bool begins = event->type == MT_FORK || event->type == MT_EXEC;
	bool is_first_thread = event->tid == event->pid;

	event->pid = outer_pid(namespaces, event->pid, begins);
	event->tid = is_first_thread ?
			     event->pid :
			     outer_tid(namespaces, event->pid, event->tid, event->type == MT_NAME);
	if (event->type == MT_FORK)
		event->arg.fork.parent = outer_pid(namespaces, event->arg.fork.parent, false);
	if (is_exec_report(event) && event->arg.hold.reason != MT_HOLD_IDENTITY)
		event->arg.hold.pid = outer_pid(namespaces, event->arg.hold.pid,
						event->arg.hold.reason != MT_HOLD_ARRIVED);
}

static void place_hooks(struct inliner *inliner, u32 pid, u32 ticket)
{
	bool was_in_time = false;

	if (is_our_process(inliner, pid))
		targets_note(inliner, pid, hook_new_code(inliner, pid, ticket, &was_in_time));
	if (!was_in_time && !channel_answer(&inliner->agent.channel, ticket))
		engine_notice(
			&inliner->agent.engine, true,
			"a process ran on before the reader had hooked its allocator, so its calls may be missing");
}

/* A process may write any request, so none is served for a process that is not of this recording. */
static void follow_requested_exec(struct inliner *inliner, const struct mt_event *request)
{
	u32 pid = request->arg.hold.pid, ticket = request->arg.hold.status;
	/* A child of vfork writes with its parent's ids. */
	u32 tid = pid == request->pid ? request->tid : pid;
	struct channel *channel = &inliner->agent.channel;

	if (!channel_has_request(channel, ticket))
		return;
	if (status_field(tid, "Tgid") == pid && is_our_process(inliner, pid))
		targets_note(inliner, pid, follow_exec(inliner, pid, tid, ticket));
	channel_end_request(channel, ticket);
}

/* It goes on as a plain hold, by whose answer the agents know that the reader has caught up. */
mt_out_of_line bool serve(struct inliner *inliner, struct mt_event *request, u64 *nr_refused)
{
	u64 reason = request->arg.hold.reason;

	if (reason == MT_HOLD_EXPECTED)
		agent_admit(&inliner->agent, request, nr_refused);
	if (reason == MT_HOLD_EXPECTED && !inliner->stopped_at)
		follow_requested_exec(inliner, request);
	if (reason == MT_HOLD_HOOKS && !inliner->stopped_at)
		place_hooks(inliner, request->pid, request->arg.hold.status);
	if (reason == MT_HOLD_IDENTITY) {
		targets_identify(inliner, request->arg.hold.pid);
		channel_answer(&inliner->agent.channel, request->arg.hold.status);
	}
	request->arg.hold.reason = MT_HOLD_CODE;
	return agent_admit(&inliner->agent, request, nr_refused);
}

static bool is_request(const struct mt_event *event)
{
	return event->type == MT_HOLD && event->arg.hold.status &&
	       (event->arg.hold.reason == MT_HOLD_EXPECTED ||
		event->arg.hold.reason >= MT_HOLD_HOOKS);
}

/* The module records the mappings that the reader and the agent make as it does the program's. */
static bool is_own_mapping(const struct inliner *inliner, const struct mt_event *event)
{
	const struct mt_map_call *map = &event->arg.map;

	if (event->type == MT_MREMAP)
		return !map->old_size && map_get(&inliner->channel_addresses, map->old);
	return event->type == MT_MMAP && (map->flags & MAP_BY_READER) == MAP_BY_READER;
}

/* The module's record of an exec may be taken only after the new program has been attached to. */
static void overrule_earlier_exec(const struct inliner *inliner, struct mt_event *exec)
{
	if (exec->time >= map_get(&inliner->targets.attach_times, exec->pid))
		return;
	exec->type = MT_ATTACH;
	exec->arg = (union mt_args){ .fork.parent = status_field(exec->pid, "PPid") };
}

mt_inline bool admit(struct agent *agent, struct mt_event *event, u64 *nr_refused)
{
	struct inliner *inliner = inliner_of(&agent->engine);

	if (unlikely(is_tagged(event->pid))) {
		translate_ids(&agent->channel.namespaces, event);
		if (agent->module && names_thread(event->type))
			return false;
	}
	if (unlikely(!is_heap_call(event->type))) {
		if (is_request(event))
			return serve(inliner, event, nr_refused);
		if (is_own_mapping(inliner, event))
			return false;
		if (event->type == MT_EXEC && agent->module)
			overrule_earlier_exec(inliner, event);
	}
	return agent_admit(agent, event, nr_refused);
}

static size_t inline_filter(struct engine *engine, struct mt_event *events, size_t count,
			    u64 *nr_refused)
{
	await_launch(inliner_of(engine));
	return keep_admitted(agent_of(engine), events, count, admit, nr_refused);
}

/* Only root could open the image through a process. */
static struct binary *inline_open_object(struct engine *engine, u32 object, u32 pid)
{
	struct inliner *inliner = inliner_of(engine);
	autofree char *path = NULL;
	struct binary *binary;

	if (is_channel_object(object))
		path = channel_object_path(&inliner->agent.channel, object);
	if (path && is_image_path(path))
		return image_binary(&inliner->image);
	binary = agent_open_object(engine, object, pid);
	if (!binary || !is_image_path(binary->path))
		return binary;
	binary_free(binary);
	return image_binary(&inliner->image);
}

static bool inline_load_object(struct engine *engine, u32 object, struct binary *binary,
			       const struct unwind_table *table)
{
	struct inliner *inliner = inliner_of(engine);
	struct hook_plan *plan;

	if (!is_channel_object(object)) {
		agent_load_modules_object(&inliner->agent, object, binary, table);
		return false;
	}
	plan = zalloc(sizeof(*plan));
	plan_hooks(plan, binary, table, (struct pools *)&engine->settings->pools);
	*vec_reach(&inliner->plans, object - MT_CHANNEL_FIRST_OBJECT) = plan;
	tell_of_hidden_heap(engine, binary, plan->has_malloc);
	vec_for_each(name, &plan->left_out)
		engine_notice(
			engine, true,
			"no jump can safely be written over %s in %s, so what follows from it is missing; use --engine uprobe",
			*name, binary->path);
	if (plan->hooks.count || plan->unhookable)
		channel_give_hooks(&inliner->agent.channel, object);
	agent_publish_object(&inliner->agent, object, binary, table, plan->has_malloc);
	return plan->has_malloc;
}

static bool inline_owns_mapping(struct engine *engine __attribute__((unused)),
				const struct mt_maps_line *line)
{
	return is_image_path(line->path) || is_channel_path(line->path);
}

static void inline_maintain(struct engine *engine, const struct engine_progress *progress)
{
	await_launch(inliner_of(engine));
	agent_maintain(engine, progress);
	targets_look(inliner_of(engine), progress);
}

const struct engine_ops inline_engine = {
	.name = "inline",
	.needs_target = true,
	.takes_pools = true,
	.create = inline_create,
	.open = agent_open,
	.start = inline_start,
	.stop = inline_stop,
	.finish = inline_finish,
	.close = inline_close,
	.beat = agent_beat,
	.wait = agent_wait,
	.wake = agent_wake,
	.filter = inline_filter,
	.resume = agent_resume,
	.open_object = inline_open_object,
	.waits_for_object = agent_waits_for_object,
	.samples_object = agent_samples_object,
	.load_object = inline_load_object,
	.forget_object = agent_forget_object,
	.list_files = agent_list_files,
	.owns_mapping = inline_owns_mapping,
	.maintain = inline_maintain,
	.find_vanished = agent_find_vanished,
	.targets_are_gone = agent_targets_are_gone,
};
