// SPDX-License-Identifier: GPL-2.0-or-later
/* The module as an engine: uprobes for the heap, and kernel hooks for all else. */
#include "engines/allocators.h"
#include "engines/implementations.h"
#include "engines/module/attach.h"
#include "engines/module/hardening.h"
#include "engines/module/overhead.h"
#include "symbols/python/interpreter.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

/* The module sees an exec in the cgroup, but not a running process that is moved there. */
#define MEMBERS_INTERVAL (250 * MILLISECOND)
/* How long the rings get to tell of a child, after /proc has shown no traced process. */
#define LAST_RECORD_DELAY SECOND

struct module {
	struct engine engine;
	int device;
	int wake_fd; /* an eventfd */
	struct probe_settings probes;
	struct overhead overhead;
	u64 members_due;
	u64 none_alive_since; /* or 0 */
};

static struct module *module_of(struct engine *engine)
{
	return container_of(engine, struct module, engine);
}

static struct engine *module_create(const struct engine_settings *settings)
{
	struct module *module = zalloc(sizeof(*module));

	module->engine.ops = &module_engine;
	module->engine.settings = settings;
	return &module->engine;
}

static int set_up_rings(struct module *module)
{
	const struct engine_settings *settings = module->engine.settings;
	struct mt_setup setup = {
		.ring_bytes = settings->ring_bytes,
		.cpu_period = settings->cpu_period,
		.fault_period = settings->fault_period,
		.sample_bytes = settings->sample_bytes,
	};

	if (traces_machine(settings))
		setup.flags |= MT_SETUP_MACHINE;
	if (settings->heap)
		setup.flags |= MT_SETUP_HEAP;
	return device_setup(module->device, &setup, &module->engine);
}

static int module_open(struct engine *engine)
{
	const struct engine_settings *settings = engine->settings;
	struct module *module = module_of(engine);

	module->device = device_open(settings->device);
	if (module->device < 0)
		return -1;
	module->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (module->wake_fd < 0)
		return fail("cannot create an eventfd: %s", strerror(errno));

	module->probes = (struct probe_settings){
		.pools = (struct pools *)&settings->pools,
		.hazard = settings->heap ? return_probe_hazard() : HAZARD_NONE,
		.hold_at_exit = !traces_machine(settings),
	};
	engine->records_heap = settings->heap;
	engine->needs_files = settings->heap;
	return set_up_rings(module);
}

static int attach_targets(struct module *module, u32 command_pid)
{
	const struct engine_settings *settings = module->engine.settings;
	const struct attacher attacher = { module->device, settings->heap };

	if (settings->command)
		return attach_command(module->device, command_pid, settings->command[0]);
	if (settings->pids.count)
		return attach_processes(&attacher, &settings->pids);
	if (!settings->cgroup)
		return attach_machine(&attacher);
	if (device_follow_cgroup(module->device, settings->cgroup))
		return -1;
	return attach_cgroup(&attacher, settings->cgroup, &(struct map){});
}

static int module_start(struct engine *engine, u32 command_pid)
{
	struct module *module = module_of(engine);

	if (attach_targets(module, command_pid) || device_start(module->device))
		return -1;
	return engine->settings->kernel ? device_record_kernel(module->device, engine) : 0;
}

static void module_stop(struct engine *engine)
{
	ioctl(module_of(engine)->device, MT_IOC_STOP);
}

static void module_finish(struct engine *engine, bool command_ran __attribute__((unused)))
{
	tell_of_missing_pools(engine);
}

/* The kernel closes the device when the reader exits, and that removes everything. */
static void module_close(struct engine *engine __attribute__((unused)),
			 bool command_is_running __attribute__((unused)))
{
}

static void module_beat(struct engine *engine, struct mt_beat *beat)
{
	/* This stands if the ioctl fails. */
	beat->now = monotonic_time();
	if (!ioctl(module_of(engine)->device, MT_IOC_BEAT, beat) || errno != EINVAL)
		return;
	/* An older module knows no other flag. */
	beat->flags &= MT_BEAT_ALIVE;
	ioctl(module_of(engine)->device, MT_IOC_BEAT, beat);
}

static void module_wait(struct engine *engine, int milliseconds)
{
	const struct module *module = module_of(engine);
	struct pollfd fds[] = { { module->wake_fd, POLLIN }, { module->device, POLLIN } };
	eventfd_t wakes;

	poll(fds, ARRAY_SIZE(fds), milliseconds);
	if (fds[0].revents)
		eventfd_read(module->wake_fd, &wakes);
}

static void module_wake(struct engine *engine)
{
	eventfd_write(module_of(engine)->wake_fd, 1);
}

/* Only the kernel writes these rings. */
static size_t module_filter(struct engine *engine __attribute__((unused)),
			    struct mt_event *events __attribute__((unused)), size_t count,
			    u64 *nr_refused __attribute__((unused)))
{
	return count;
}

static void module_resume(struct engine *engine, u64 time)
{
	ioctl(module_of(engine)->device, MT_IOC_RESUME, &time);
}

static bool module_unbreak(struct engine *engine, u32 pid, u64 address, const u8 *original)
{
	struct mt_unbreak request = { .address = address, .pid = (s32)pid };

	memcpy(&request.instruction, original, sizeof(breakpoint));
	return !ioctl(module_of(engine)->device, MT_IOC_UNBREAK, &request);
}

static struct binary *module_open_object(struct engine *engine, u32 object,
					 u32 pid __attribute__((unused)))
{
	return binary_of_descriptor(ioctl(module_of(engine)->device, MT_IOC_OPEN, &object));
}

static bool module_waits_for_object(struct engine *engine, u32 object __attribute__((unused)))
{
	return engine->records_heap;
}

static bool module_samples_object(struct engine *engine __attribute__((unused)),
				  u32 object __attribute__((unused)))
{
	return true;
}

static void give_notice_of_gaps(struct engine *engine, const struct binary *binary,
				const struct probe_plan *plan)
{
	tell_of_hidden_heap(engine, binary, plan->has_malloc);
	vec_for_each(name, &plan->unprobed)
		engine_notice(engine, true,
			      "calls of %s in %s are not traced: its code cannot be followed",
			      *name, binary->path);
}

/* Returns whether the binary has malloc. */
static bool place_probes(struct module *module, struct binary *binary,
			 const struct unwind_table *table)
{
	struct probe_plan plan = {};
	struct mt_probes request = { .fd = binary->file.fd };

	plan_probes(&plan, binary, table, &module->probes);
	give_notice_of_gaps(&module->engine, binary, &plan);
	request.probes = (uintptr_t)plan.probes.at;
	request.count = plan.probes.count;
	/* After the stop, the rings still hold code records, and those need no probes. */
	if (request.count && ioctl(module->device, MT_IOC_PROBE, &request) && errno != ESHUTDOWN)
		engine_notice(
			&module->engine, true,
			"the allocator in %s is not traced: the kernel refused its probes (%s)",
			binary->path, strerror(errno));
	vec_for_each(probe, &plan.probes)
		vec_push(&binary->breakpoints, probe->file_offset);
	probe_plan_free(&plan);
	return plan.has_malloc;
}

static int try_rows(struct module *module, u32 object, const struct unwind_table *table)
{
	struct mt_rows request = {
		.rows = (uintptr_t)table->rows.at,
		.count = table->rows.count,
		.object = object,
	};

	return ioctl(module->device, MT_IOC_ROWS, &request);
}

/* An older module refuses rules that it does not know. */
static void give_rows(struct module *module, u32 object, const struct unwind_table *table)
{
	struct unwind_table simple = {};

	if (!try_rows(module, object, table) || errno != EINVAL)
		return;
	unwind_table_simplify(&simple, table);
	try_rows(module, object, &simple);
	unwind_table_free(&simple);
}

static void give_python(struct module *module, u32 object, const struct binary *binary)
{
	struct mt_python request = { .layout = *python_layout_of(binary), .object = object };

	if (!ioctl(module->device, MT_IOC_PYTHON, &request))
		return;
	if (errno == ENOTTY)
		tell_of_unread_python(&module->engine, binary,
				      "the loaded module is older than this fxtread");
	else if (errno == ENOSPC)
		tell_of_unread_python(&module->engine, binary, "there are too many interpreters");
}

static bool module_load_object(struct engine *engine, u32 object, struct binary *binary,
			       const struct unwind_table *table)
{
	struct module *module = module_of(engine);
	bool has_malloc = false;

	if (engine->records_heap)
		has_malloc = place_probes(module, binary, table);
	if (python_layout_of(binary))
		give_python(module, object, binary);
	/*
	 * The rows come last, because they tell the module that no process need
	 * wait. If it has no room for them, it goes on copying stacks.
	 */
	give_rows(module, object, table);
	return has_malloc;
}

static bool module_forget_object(struct engine *engine, u32 object, u64 unmapped_since)
{
	struct mt_forget request = { .time = unmapped_since, .object = object };

	return !ioctl(module_of(engine)->device, MT_IOC_FORGET, &request);
}

static bool module_list_files(struct engine *engine, u32 pid, open_file_list *files)
{
	struct mt_open_file some[MT_FILES_AT_ONCE];
	struct mt_open_files request = { .files = (uintptr_t)some, .pid = (s32)pid };

	do {
		/* An older module answers either way. */
		if (ioctl(module_of(engine)->device, MT_IOC_FILES, &request))
			return errno != ENOTTY && errno != ESHUTDOWN;
		if (request.count)
			memcpy(vec_extend(files, request.count), some,
			       request.count * sizeof(*some));
	} while (request.next_fd);
	return true;
}

/* The kernel single-steps probed instructions in a page of its own. */
static bool module_owns_mapping(struct engine *engine __attribute__((unused)),
				const struct mt_maps_line *line)
{
	return !strcmp(line->path, "[uprobes]");
}

static void attach_new_members(struct module *module, const struct engine_progress *progress)
{
	struct engine *engine = &module->engine;
	const struct attacher attacher = { module->device, engine->records_heap };

	if (progress->until <= module->members_due)
		return;
	if (attach_cgroup(&attacher, engine->settings->cgroup, progress->running))
		put_notice(engine->notices, *engine->now, true,
			   "a member of the cgroup could not be attached to");
	module->members_due = engine_time(engine) + MEMBERS_INTERVAL;
}

static void remove_probes(struct module *module, u64 started)
{
	struct engine *engine = &module->engine;
	u64 elapsed = engine_time(engine) - started;
	autofree char *text = format(
		"the heap probes slowed the program by about %.0f%% and were taken out after %s; heap figures end there",
		100 * engine->slowdown, duration_text(elapsed).text);

	ioctl(module->device, MT_IOC_UNPROBE);
	engine->records_heap = false;
	engine->needs_files = false;
	engine->slowdown = 0;
	put_notice(engine->notices, *engine->now, true, text);
	say("%s", text);
}

static void module_maintain(struct engine *engine, const struct engine_progress *progress)
{
	double limit = engine->settings->max_overhead;
	struct module *module = module_of(engine);

	if (engine->settings->cgroup)
		attach_new_members(module, progress);
	if (!engine->records_heap)
		return;
	engine->slowdown = overhead_estimate(&module->overhead, module->device, progress->cpu_time);
	if (limit && engine->slowdown > limit)
		remove_probes(module, progress->started);
}

/* The kernel tells of every exit. */
static pid_list module_find_vanished(struct engine *engine __attribute__((unused)),
				     const struct engine_progress *progress __attribute__((unused)))
{
	return (pid_list){};
}

/* A full ring can lose an exit record, so /proc is believed too. */
static bool module_targets_are_gone(struct engine *engine, const struct engine_progress *progress)
{
	struct module *module = module_of(engine);

	if (progress->saw_process && !progress->running->count)
		return true;
	if (!progress->none_alive) {
		module->none_alive_since = 0;
		return false;
	}
	if (!module->none_alive_since)
		module->none_alive_since = engine_time(engine);
	return progress->until > module->none_alive_since + LAST_RECORD_DELAY;
}

const struct engine_ops module_engine = {
	.name = "uprobe",
	.uses_probes = true,
	.takes_pools = true,
	.records_kernel = true,
	.create = module_create,
	.open = module_open,
	.start = module_start,
	.stop = module_stop,
	.finish = module_finish,
	.close = module_close,
	.beat = module_beat,
	.wait = module_wait,
	.wake = module_wake,
	.filter = module_filter,
	.resume = module_resume,
	.open_object = module_open_object,
	.waits_for_object = module_waits_for_object,
	.samples_object = module_samples_object,
	.load_object = module_load_object,
	.forget_object = module_forget_object,
	.unbreak = module_unbreak,
	.list_files = module_list_files,
	.owns_mapping = module_owns_mapping,
	.maintain = module_maintain,
	.find_vanished = module_find_vanished,
	.targets_are_gone = module_targets_are_gone,
};
