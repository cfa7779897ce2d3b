// SPDX-License-Identifier: GPL-2.0-or-later
/* Setting a recording up, starting it and stopping it. */
#include "recorder/internal.h"
#include "engines/agent/library.h"
#include "engines/module/attach.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>

#define RSS_INTERVAL (80 * MILLISECOND)
#define MACHINE_RSS_INTERVAL SECOND
/* Once calls are in order, their exact times are most of what it costs to compress them. */
#define COARSE_TICK 16384ULL
/* How far the model may be behind the processes for a look at them to mean anything. */
#define MAX_LAG (250 * MILLISECOND)
/* The module's clock, which a time namespace does not shift. */
u64 capture_time(const struct capture *capture)
{
	struct mt_beat beat = { .flags = MT_BEAT_ALIVE, .now = monotonic_time() };

	ioctl(capture->device.fd, MT_IOC_BEAT, &beat);
	return beat.now;
}

static void connect_stages(struct capture *capture)
{
	struct capture_options *options = capture->options;
	struct code_objects *objects = &capture->stacks.maps.objects;
	bool machine = traces_machine(options);

	capture->time_mask = options->preload ? -COARSE_TICK : UINT64_MAX;
	capture->settled.put = capture_put_settled;
	capture->settler = (struct settler){ &capture->settled, &capture->now };
	capture->wishes = (struct probe_settings){ &options->pools,
						   options->heap && return_probes_meet_seccomp(),
						   !machine };
	objects->device = capture->device.fd;
	objects->definer = (struct definer){ &capture->settled, &capture->now, options->search };
	objects->wishes = options->heap && !options->preload ? &capture->wishes : NULL;
	objects->channel = options->preload ? &capture->channel : NULL;
	objects->traces_machine = machine;
	capture->watcher.model = capture->model;
	capture->watcher.sink = &capture->settled;
	capture->watcher.now = &capture->now;
	capture->watcher.scans = options->heap || !machine;
	capture->watcher.knows_blocks = options->heap;
	capture->watcher.rss_interval = machine ? MACHINE_RSS_INTERVAL : RSS_INTERVAL;
}

/* Each object that is traced stays open. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int attach_targets(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	int result;

	if (options->cgroup)
		return device_follow_cgroup(&capture->device, options->cgroup) ?:
			       attach_cgroup(&capture->device, options->cgroup, capture->model);
	if (!options->command)
		return options->pids.count ? attach_processes(&capture->device, &options->pids) :
					     attach_machine(&capture->device);
	result = device_attach(&capture->device, capture->launch.pid, MT_ATTACH_AT_EXEC);
	return result > 0 ? fail("%s was killed before it could start", options->command[0]) :
			    result;
}

static int set_up_module(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	bool probes = options->heap && !options->preload;

	capture->device.setup = (struct mt_setup){
		.flags = (traces_machine(options) ? MT_SETUP_MACHINE : 0) |
			 (probes ? MT_SETUP_HEAP : 0),
		.ring_bytes = options->ring_bytes,
		.cpu_period = options->cpu_period,
		.fault_period = options->fault_period,
		.sample_bytes = probes ? options->sample_bytes : 0,
	};
	return device_setup(&capture->device, &capture->drain.set);
}

int capture_prepare(struct capture *capture, struct capture_options *options, struct model *model)
{
	bool has_module = !options->preload || device_is_usable(options->device);

	*capture = (struct capture){ .options = options, .model = model, .device.fd = -1 };
	/* The command inherits the environment that this sets. */
	if (options->preload &&
	    channel_create(&capture->channel, options->user, options->ring_bytes))
		return -1;
	if (options->command &&
	    launch_prepare(&capture->launch, options->command, options->user, options->redirection))
		return -1;
	if ((has_module && device_open(&capture->device, options->device)) ||
	    page_tools_open(&capture->watcher.tools, options->idle_time))
		return -1;
	connect_stages(capture);
	raise_file_limit();
	capture_catch_signals();

	if (has_module && set_up_module(capture))
		return -1;
	if (options->preload)
		channel_connect(&capture->channel, &capture->drain.set, options->sample_bytes);
	capture->drain.device = capture->device.fd;
	capture->drain.channel = capture->stacks.maps.objects.channel;
	capture->now = capture_time(capture);
	if (drain_start(&capture->drain))
		return -1;
	capture_wake_on_signals(capture);
	return has_module ? attach_targets(capture) ?: device_start(&capture->device) : 0;
}

static u64 trace_flags(const struct capture *capture)
{
	enum idle_method idle = capture->watcher.tools.idle_method;

	return (capture->options->heap ? MT_TRACE_HEAP : 0) |
	       (traces_machine(capture->options) ? MT_TRACE_MACHINE : 0) |
	       (capture->options->preload ? MT_TRACE_COARSE : 0) |
	       (idle == IDLE_BITMAP ? MT_TRACE_IDLE_UNUSED : 0) |
	       (idle == IDLE_SOFT_DIRTY ? MT_TRACE_IDLE_UNWRITTEN : 0);
}

static void put_header(struct capture *capture)
{
	struct mt_event event = { .type = MT_TRACE, .time = capture->now };
	const struct capture_options *options = capture->options;
	struct utsname system;
	struct timespec wall;

	uname(&system);
	clock_gettime(CLOCK_REALTIME, &wall);
	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.wall_time = wall.tv_sec * SECOND + wall.tv_nsec -
				    (capture->started - capture->now);
	event.arg.trace.flags = trace_flags(capture);
	event.arg.trace.cpu_period = options->cpu_period;
	event.arg.trace.fault_period = options->fault_period;
	event.arg.trace.sample_bytes = options->sample_bytes;
	event.arg.trace.idle_time = options->idle_time;
	event.text[0] = text_of(system.nodename);
	event.text[1] = text_of(system.release);
	event.text[2] = clipped(options->command_line);
	capture_put(capture, &event);

	event = (struct mt_event){ .type = MT_POOL, .time = capture->now };
	vec_for_each(name, &options->pools.names) {
		event.arg.pool.id++;
		event.text[0] = clipped(*name);
		capture_put(capture, &event);
	}
}

void capture_start(struct capture *capture, struct sink *next)
{
	capture->next = next;
	capture->started = capture_time(capture);
	put_header(capture);
	if (capture->device.fd < 0)
		put_notice(
			&capture->settled, capture->now, false,
			"without the module, mappings, page faults, CPU samples and OOM kills were not recorded");
	if (capture->options->preload)
		arrivals_expect(&capture->arrivals, capture->launch.pid, capture->launch.name,
				capture->now);
	if (capture->options->command)
		launch_go(&capture->launch);
	drain_kick(&capture->drain);
}

bool capture_step(struct capture *capture)
{
	bool last;
	u64 until = capture_take_batch(capture, &last);

	capture_follow_signal(capture);
	if (!capture->is_recording && until >= capture->started) {
		capture->is_recording = true;
		if (capture->options->duration && !capture->deadline)
			capture->deadline = monotonic_time() + capture->options->duration;
	}
	if (until > SECOND) {
		settle_until(&capture->settler, until - SECOND);
		if (capture->drain.queued < 2 || monotonic_time() < until + MAX_LAG)
			watcher_tick(&capture->watcher);
		capture_do_chores(capture, until);
		if (capture->is_recording && capture_targets_are_gone(capture, until))
			return false;
	}
	return !capture->failed && (!capture->deadline || monotonic_time() < capture->deadline);
}

static void put_missing_pools(struct capture *capture)
{
	vec_for_each(function, &capture->options->pools.functions) {
		autofree char *text = format(
			"no traced program has a function %s; it must have a symbol and not be inlined",
			function->name);

		if (!function->found)
			put_notice(&capture->settled, capture->now, true, text);
	}
}

int capture_stop(struct capture *capture)
{
	bool last = false;

	ioctl(capture->device.fd, MT_IOC_STOP);
	if (capture->options->preload)
		channel_stop(&capture->channel);
	drain_finish(&capture->drain);
	while (!last)
		capture_take_batch(capture, &last);
	settle_until(&capture->settler, UINT64_MAX);
	watcher_look(&capture->watcher, NULL);
	put_missing_pools(capture);
	if (!capture->launch.never_ran)
		arrivals_report(&capture->arrivals, &capture->settled, capture->now);
	if (capture->options->cgroup && !capture->model->processes.count)
		put_notice(&capture->settled, capture->now, true,
			   "no process was ever in the cgroup; check its name with systemd-cgls");
	capture_put(capture, &(struct mt_event){ .type = MT_END, .time = capture->now });
	return -(capture->failed || capture->launch.never_ran);
}

int capture_status(struct capture *capture, bool failed)
{
	struct launch *launch = &capture->launch;

	if (!launch_reap(launch, failed && !capture->signalled))
		say("%s is still running, as process %d", launch->name, launch->pid);
	if (capture->options->preload)
		library_set_needed(launch->pid || channel_has_writers(&capture->channel) ||
				   arrivals_are_pending(&capture->arrivals));
	return failed ? 1 : launch->status;
}
