// SPDX-License-Identifier: GPL-2.0-or-later
#include "capture/capture.h"
#include "capture/attach.h"
#include "formats/decode.h"
#include "model/checkpoint.h"

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <time.h>

#define RSS_INTERVAL (80 * MILLISECOND)
#define MACHINE_RSS_INTERVAL SECOND
/* Once calls are in order, their exact times are most of what it costs to compress them. */
#define COARSE_TICK 16384ULL
#define LOOK_AHEAD 16
#define SWEEP_INTERVAL SECOND
#define MEMBERS_INTERVAL (250 * MILLISECOND)
/* How far the model may be behind the processes for a look at them to mean anything. */
#define MAX_LAG (250 * MILLISECOND)
/* How long a command that got the reader's signal is still recorded. */
#define SIGNAL_GRACE (3 * SECOND)

static volatile sig_atomic_t stop_signal;
static struct drain *running_drain;

static void on_signal(int number)
{
	if (number != SIGCHLD)
		stop_signal = number;
	if (running_drain)
		drain_kick(running_drain);
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
	sigaction(SIGCHLD, &action, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static bool traces_machine(const struct capture_options *options)
{
	return !options->command && !options->pids.count && !options->cgroup;
}

static void put_to_all(struct capture *capture, const struct mt_event *event)
{
	sink_put(&capture->model->sink, event);
	if (likely(capture->next) && unlikely(sink_put(capture->next, event))) {
		capture->failed = true;
		capture->next = NULL;
	}
}

static int put_settled(struct sink *sink, const struct mt_event *event)
{
	struct capture *capture = container_of(sink, struct capture, settled);
	const struct process *process;

	if (unlikely(event->type == MT_EXIT || event->type == MT_EXEC)) {
		process = model_process(capture->model, event->pid);
		if (process)
			watcher_forget(&capture->watcher, process);
	}
	put_to_all(capture, event);
	if (likely(has_stack(event->type))) {
		capture->events++;
		capture->overhead.cpu_time += event->type == MT_CPU ? capture->options->cpu_period :
								      0;
		watcher_changed(&capture->watcher, model_process(capture->model, event->pid));
	}
	return 0;
}

/*
 * Who frees matters only if the free is wrong, and so the trace keeps it only
 * then. Returns false for a free that is none of the program's business.
 */
static bool resolve_free(struct capture *capture, struct mt_event *event)
{
	u64 caller = event->arg.heap.caller;

	event->arg.heap.caller = 0;
	if (likely(model_knows_block(capture->model, event)) ||
	    settle_holds(&capture->settler, event))
		return true;
	if (capture->options->sample_bytes ||
	    code_is_allocator(&capture->stacks.maps, event->pid, caller))
		return false;
	if (!model_process(capture->model, event->pid)->space->has_older_blocks ||
	    model_recently_freed(capture->model, event))
		event->arg.stack = stacks_of_caller(&capture->stacks, event->pid, caller);
	return true;
}

/* In a ring, an annotation has a name; in the trace, a pool. */
static void resolve_name(struct capture *capture, struct mt_event *event)
{
	struct mt_event pool = { .type = MT_POOL, .time = event->time, .text = { event->text[0] } };
	bool added;

	event->text[0].size = event->arg.item.pool = 0;
	if (event->type == MT_ARENA_RESET)
		return;
	event->arg.item.pool = pool.arg.pool.id =
		capture->options->pools.names.count +
		intern(&capture->item_names, pool.text[0].data, pool.text[0].size, &added);
	if (added)
		put_to_all(capture, &pool);
}

static void release_hold(struct capture *capture, const struct mt_event *event)
{
	struct process *process = model_process(capture->model, event->pid);

	if (event->arg.hold.reason >= MT_HOLD_EXPECTED) {
		arrivals_note(&capture->arrivals, event);
		return;
	}
	if (event->arg.hold.reason == MT_HOLD_EXIT && process)
		watcher_look(&capture->watcher, process);
	if (capture->options->preload)
		channel_resume(&capture->channel, event->time);
	else
		ioctl(capture->device.fd, MT_IOC_RESUME, &event->time);
}

static void take_event(struct capture *capture, struct mt_event *event)
{
	if (likely(is_heap_call(event->type)))
		event->time &= capture->time_mask;
	event->time = capture->now = max(capture->now, event->time);
	if (event->type == MT_FREE) {
		if (!resolve_free(capture, event))
			return;
	} else if (likely(has_stack(event->type))) {
		/* A sample from within the exec with which a process joins the recording. */
		if (unlikely(event->type == MT_CPU || event->type == MT_FAULT) &&
		    !model_process(capture->model, event->pid))
			return;
		event->arg.stack = stacks_resolve(&capture->stacks, event);
		if (unlikely(!is_within_memory(event)) &&
		    (event->type > MT_FREE || event->arg.heap.address)) {
			put_notice(
				&capture->settled, event->time, true,
				"a pool or an annotation gave a size that is larger than memory, and that call was left out");
			return;
		}
		if (unlikely(is_annotation(event->type)))
			resolve_name(capture, event);
	} else if (event->type == MT_RAW_STACK || event->type == MT_STACK_COPY) {
		stacks_define(&capture->stacks, event);
		return;
	} else if (event->type == MT_HOLD) {
		release_hold(capture, event);
		return;
	} else if (event->type == MT_OOM) {
		watcher_witness(&capture->watcher);
	} else if (event->type == MT_EXEC && capture->device.fd < 0) {
		code_maps_update(&capture->stacks.maps, event);
	} else if (event->type == MT_CODE || event->type == MT_FORK || event->type == MT_EXIT) {
		code_maps_update(&capture->stacks.maps, event);
	}
	settle(&capture->settler, event);
}

/* What the rings had no room to tell, and what the kernel counts for itself. */
static void put_untold_losses(struct capture *capture, const u64 *lost)
{
	struct mt_event event = { .type = MT_LOST, .time = capture->now };
	u64 any = 0;
	int i;

	for (i = 0; i < MT_NR_LOSSES; i++) {
		event.arg.lost[i] = lost[i] - min(lost[i], capture->model->recording.lost[i]);
		any |= event.arg.lost[i];
	}
	if (any)
		put_to_all(capture, &event);
}

/* The channel's rings lie in the traced processes' memory, where anything may overwrite them. */
static bool is_believable(struct capture *capture, const struct mt_event *event)
{
	if (unlikely(!channel_allows(&capture->channel, event))) {
		capture->channel.refused++;
		return false;
	}
	/* Other threads may write on for a moment after one has told of the exit. */
	return !has_stack(event->type) || model_process(capture->model, event->pid);
}

/* A few at a time, so that their blocks are on the way from memory before they are needed. */
static const u64 *take_records(struct capture *capture, const u64 *record, const u64 *end)
{
	struct mt_event events[LOOK_AHEAD];
	size_t i, count = 0;

	for (; record < end && count < LOOK_AHEAD; record += fxt_words(*record)) {
		if (unlikely(fxt_words(*record) - 1 >= (size_t)(end - record))) {
			capture->channel.refused++;
			record = end;
			break;
		}
		if (likely(decode_record(record, NULL, &events[count]) == DECODED_EVENT))
			model_prefetch(capture->model, &events[count++]);
	}
	for (i = 0; i < count; i++)
		if (!capture->options->preload || likely(is_believable(capture, &events[i])))
			take_event(capture, &events[i]);
	return record;
}

/* Returns the time up to which all is handled, or 0 if that is not known. */
static u64 take_batch(struct capture *capture, bool *last)
{
	struct batch *batch = drain_next(&capture->drain);
	const u64 *record = batch->words, *end = batch->words + batch->count;
	u64 until = batch->until;

	while (record < end)
		record = take_records(capture, record, end);
	capture->now = max(capture->now, until);
	*last = batch->last;
	batch->lost[MT_LOSS_OTHER] += capture->channel.refused;
	if (*last || capture->device.fd < 0)
		put_untold_losses(capture, batch->lost);
	drain_release(&capture->drain, batch);
	return until;
}

/* The module's clock, which a time namespace does not shift. */
static u64 module_time(const struct capture *capture)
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
	capture->settled.put = put_settled;
	capture->settler = (struct settler){ &capture->settled, &capture->now };
	capture->wishes = (struct probe_wishes){ &options->pools,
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
	catch_signals();

	if (has_module && set_up_module(capture))
		return -1;
	if (options->preload)
		channel_connect(&capture->channel, &capture->drain.set, options->sample_bytes);
	capture->drain.device = capture->device.fd;
	capture->drain.channel = capture->stacks.maps.objects.channel;
	capture->now = module_time(capture);
	if (drain_start(&capture->drain))
		return -1;
	running_drain = &capture->drain;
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
	put_to_all(capture, &event);

	event = (struct mt_event){ .type = MT_POOL, .time = capture->now };
	vec_for_each(name, &options->pools.names) {
		event.arg.pool.id++;
		event.text[0] = clipped(*name);
		put_to_all(capture, &event);
	}
}

void capture_start(struct capture *capture, struct sink *next)
{
	capture->next = next;
	capture->started = module_time(capture);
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

/* A process is detached during its exec, so it takes a second look, after the rings. */
static bool channel_is_deserted(struct capture *capture, u64 until)
{
	if (capture->model->running.count || channel_has_writers(&capture->channel) ||
	    arrivals_are_pending(&capture->arrivals))
		capture->none_alive_at = 0;
	else if (!capture->none_alive_at)
		capture->none_alive_at = module_time(capture);
	if (capture->none_alive_at)
		drain_kick(&capture->drain);
	return capture->none_alive_at && until > capture->none_alive_at;
}

/* Without the module, nobody tells of a process that is killed. */
static void end_vanished(struct capture *capture, u64 until)
{
	pid_list pids = arrivals_vanished(&capture->arrivals, capture->model, until);

	vec_for_each(pid, &pids) {
		struct mt_event event = { MT_EXIT, *pid, *pid,
					  .arg.exit.status = MT_STATUS_UNKNOWN };

		if (*pid == (u32)capture->launch.first_pid && launch_reap(&capture->launch, true))
			event.arg.exit.status = capture->launch.wait_status;
		take_event(capture, &event);
	}
	vec_free(&pids);
}

/* An exit record can be lost, so also believe /proc, once the rings confirm that no child is left. */
static bool targets_are_gone(struct capture *capture, u64 until)
{
	if (traces_machine(capture->options) || capture->options->cgroup ||
	    !launch_reap(&capture->launch, false))
		return false;
	if (capture->device.fd < 0 && !capture->launch.never_ran)
		return channel_is_deserted(capture, until);
	if (capture->launch.never_ran ||
	    (capture->model->processes.count && !capture->model->running.count))
		return true;
	if (!capture->watcher.saw_none_alive)
		capture->none_alive_at = 0;
	else if (!capture->none_alive_at)
		capture->none_alive_at = module_time(capture);
	return capture->none_alive_at && until > capture->none_alive_at + SECOND;
}

static void follow_signal(struct capture *capture)
{
	int number = stop_signal;

	stop_signal = 0;
	capture->deadline = 1;
	if (capture->signalled || !capture->launch.pid)
		return;
	capture->signalled = true;
	launch_forward(&capture->launch, number);
	/* A signal that went to the reader and to its group may have come twice. */
	stop_signal = 0;
	capture->deadline = monotonic_time() + SIGNAL_GRACE;
}

void capture_quit(void)
{
	on_signal(SIGTERM);
}

static void take_probes_out(struct capture *capture)
{
	autofree char *text = format(
		"the heap probes slowed the program by about %.0f%% and were taken out after %s; heap figures end there",
		100 * capture->overhead.slowdown,
		duration_text(module_time(capture) - capture->model->recording.started).text);

	ioctl(capture->device.fd, MT_IOC_UNPROBE);
	capture->stacks.maps.objects.wishes = NULL;
	capture->watcher.knows_blocks = capture->watcher.scans = false;
	put_notice(&capture->settled, capture->now, true, text);
	say("%s", text);
	capture->overhead.slowdown = 0;
}

static void do_chores(struct capture *capture, u64 until)
{
	const struct capture_options *options = capture->options;
	const struct model *model = capture->model;

	if (until > capture->swept_at + SWEEP_INTERVAL) {
		code_maps_sweep(&capture->stacks.maps, until - SECOND);
		if (options->preload)
			channel_unlock_abandoned(&capture->channel);
		capture->swept_at = until;
	}
	if (capture->device.fd < 0)
		end_vanished(capture, until);
	if (options->cgroup && until > capture->members_due) {
		if (attach_cgroup(&capture->device, options->cgroup, capture->model))
			put_notice(&capture->settled, capture->now, true,
				   "a member of the cgroup could not be attached to");
		capture->members_due = module_time(capture) + MEMBERS_INTERVAL;
	}
	if (capture->stacks.maps.objects.wishes &&
	    overhead_update(&capture->overhead, capture->device.fd) && options->max_overhead &&
	    capture->overhead.slowdown > options->max_overhead)
		take_probes_out(capture);
	if (options->runs_long && model->processes.count - model->running.count >
					  capture->compacted_to + 2 * KEPT_ENDED_PROCESSES) {
		watcher_compact_model(&capture->watcher);
		capture->compacted_to = model->processes.count - model->running.count;
	}
}

bool capture_step(struct capture *capture)
{
	bool last;
	u64 until = take_batch(capture, &last);

	if (stop_signal)
		follow_signal(capture);
	if (!capture->is_recording && until >= capture->started) {
		capture->is_recording = true;
		if (capture->options->duration && !capture->deadline)
			capture->deadline = monotonic_time() + capture->options->duration;
	}
	if (until > SECOND) {
		settle_until(&capture->settler, until - SECOND);
		if (capture->drain.queued < 2 || monotonic_time() < until + MAX_LAG)
			watcher_tick(&capture->watcher);
		do_chores(capture, until);
		if (capture->is_recording && targets_are_gone(capture, until))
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
		take_batch(capture, &last);
	settle_until(&capture->settler, UINT64_MAX);
	watcher_look(&capture->watcher, NULL);
	put_missing_pools(capture);
	if (!capture->launch.never_ran)
		arrivals_report(&capture->arrivals, &capture->settled, capture->now);
	if (capture->options->cgroup && !capture->model->processes.count)
		put_notice(&capture->settled, capture->now, true,
			   "no process was ever in the cgroup; check its name with systemd-cgls");
	put_to_all(capture, &(struct mt_event){ .type = MT_END, .time = capture->now });
	return -(capture->failed || capture->launch.never_ran);
}

int capture_status(struct capture *capture, bool failed)
{
	struct launch *launch = &capture->launch;

	if (!launch_reap(launch, failed && !capture->signalled))
		say("%s is still running, as process %d", launch->name, launch->pid);
	return failed ? 1 : launch->status;
}
