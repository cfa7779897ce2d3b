// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/recorder.h"
#include "proc/cgroup_targets.h"
#include "recorder/signals.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <time.h>

#define RSS_INTERVAL (80 * MILLISECOND)
#define MACHINE_RSS_INTERVAL SECOND
/* How far the model may be behind the processes for a look at them to mean anything. */
#define MAX_LAG (250 * MILLISECOND)
/* Waking is most of what an idle machine's recording costs, which matters once it has lasted. */
#define DOZING_AGE (30 * SECOND)
/* For the records that have come while a process was being copied. */
#define KEEP_UP_TIME (20 * MILLISECOND)
/* How long a command that got the reader's signal is still recorded. */
#define SIGNAL_GRACE (3 * SECOND)

static int set_up_poller(struct poller *poller, const struct recorder_settings *settings)
{
	bool machine = traces_machine(&settings->engine);

	poller->scans_pages = settings->engine.heap || !machine;
	poller->skips_idle = !poller->scans_pages;
	poller->census.user_names = &poller->user_names;
	if (machine)
		poller->census.top = "";
	else if (settings->engine.cgroup)
		poller->census.top = settings->engine.cgroup->path;
	poller->rss_interval = machine ? MACHINE_RSS_INTERVAL : RSS_INTERVAL;
	poller->residency.knows_blocks = settings->engine.heap;
	return residency_open(&poller->residency, settings->idle_time);
}

static int take_record(struct sink *sink, const struct mt_event *record)
{
	struct capture *capture = &container_of(sink, struct recorder, records)->capture;
	struct mt_event event = *record;

	if (event.type == MT_CODE && !event.arg.code.size)
		code_object_get(&capture->stacks.maps.objects, event.arg.code.object, event.pid);
	else
		capture_take_event(capture, &event);
	return 0;
}

/* Returns the time up to which all is handled, or 0 if that is not known. */
static u64 take_batch(struct recorder *recorder, bool *last)
{
	struct batch *batch = drain_next(&recorder->drain);
	u64 until = batch->until;

	*last = batch->last;
	if (!recorder->is_cut_short)
		capture_take_batch(&recorder->capture, batch);
	drain_release(&recorder->drain, batch);
	return until;
}

static void keep_up(struct copier *copier)
{
	struct recorder *recorder = container_of(copier, struct recorder, dispatcher.finder.copier);
	u64 deadline = monotonic_time() + KEEP_UP_TIME;
	bool last;

	while (recorder->drain.queued && monotonic_time() < deadline)
		take_batch(recorder, &last);
}

static void await_searches(struct recorder *recorder)
{
	bool last;

	while (recorder->capture.alarm)
		take_batch(recorder, &last);
}

/* One at a time, so that the copies do not add up. The last is yet to be searched. */
static void copy_all(struct recorder *recorder, bool is_last)
{
	pid_list pids = {};

	if (!recorder->settings->finds_lost || recorder->is_cut_short)
		return;
	map_for_each(entry, &recorder->model->running)
		vec_push(&pids, entry->key);
	vec_for_each(pid, &pids) {
		await_searches(recorder);
		finder_copy_running(&recorder->dispatcher.finder, *pid, is_last);
	}
	vec_free(&pids);
}

void recorder_find_lost(struct recorder *recorder)
{
	copy_all(recorder, false);
	await_searches(recorder);
}

int recorder_prepare(struct recorder *recorder, const struct recorder_settings *settings,
		     struct model *model)
{
	const struct engine_settings *target = &settings->engine;
	struct engine *engine = settings->engine_ops->create(target);

	*recorder = (struct recorder){ .settings = settings, .model = model, .engine = engine };
	if (!engine)
		return -1;
	recorder->bounds.keeps_every_process = settings->keeps_every_process;
	/* Each arena of a thread's own would take 64 MiB of what ulimit -v allows. */
	mallopt(M_ARENA_MAX, 1);
	/* The command must not inherit the limit and the signal dispositions that follow. */
	if (target->command &&
	    launch_prepare(&recorder->launch, target->command, target->user, settings->redirection))
		return -1;
	raise_file_limit(); /* each object that is traced stays open */
	signals_catch();
	/* When the machine runs out, the reader must not wait for its own code to be read in again. */
	if (traces_machine(target))
		mlockall(MCL_CURRENT | MCL_ONFAULT);

	dispatcher_init(&recorder->dispatcher, &recorder->capture, model);
	if (engine->ops->open(engine) || set_up_poller(&recorder->dispatcher.poller, settings))
		return -1;
	capture_init(&recorder->capture, engine, &recorder->dispatcher.consumer, settings->search);
	engine->scans_exits = settings->finds_lost;
	recorder->dispatcher.finder.copier =
		(struct copier){ engine, &recorder->dispatcher.poller.residency.tools, keep_up };
	recorder->records.put = take_record;
	engine->records = &recorder->records;
	if (drain_start(&recorder->drain, engine))
		return -1;
	signals_wake(engine);
	return engine->ops->start(engine, recorder->launch.pid);
}

static void put(struct recorder *recorder, struct mt_event *event)
{
	event->time = recorder->capture.now;
	sink_put(&recorder->dispatcher.consumer.sink, event);
}

static void give_notice(struct recorder *recorder, bool incomplete, const char *text)
{
	put_notice(&recorder->dispatcher.consumer.sink, recorder->capture.now, incomplete, text);
}

static u64 trace_flags(const struct recorder *recorder)
{
	enum idle_method idle_method = recorder->dispatcher.poller.residency.tools.idle_method;
	u64 flags = 0;

	if (recorder->settings->engine.heap)
		flags |= MT_TRACE_HEAP;
	if (traces_machine(&recorder->settings->engine))
		flags |= MT_TRACE_MACHINE;
	if (recorder->engine->has_coarse_times)
		flags |= MT_TRACE_COARSE;
	if (recorder->settings->finds_lost)
		flags |= MT_TRACE_FINDS_LOST;
	if (idle_method == IDLE_BITMAP)
		flags |= MT_TRACE_IDLE_UNUSED;
	if (idle_method == IDLE_SOFT_DIRTY)
		flags |= MT_TRACE_IDLE_UNWRITTEN;
	return flags;
}

/* It is dated to recorder_prepare(), because the rings have records from then on. */
static void put_header(struct recorder *recorder)
{
	const struct recorder_settings *settings = recorder->settings;
	u64 age = recorder->started - recorder->capture.now;
	struct mt_event event = { .type = MT_TRACE };
	struct utsname system;

	uname(&system);
	event.arg.trace.schema = MT_SCHEMA_VERSION;
	event.arg.trace.wall_time = read_clock(CLOCK_REALTIME) - age;
	event.arg.trace.flags = trace_flags(recorder);
	event.arg.trace.cpu_period = settings->engine.cpu_period;
	event.arg.trace.fault_period = settings->engine.fault_period;
	event.arg.trace.sample_bytes = settings->engine.sample_bytes;
	event.arg.trace.idle_time = settings->idle_time;
	event.arg.trace.kernel_sample_bytes = recorder->engine->kernel_sample_bytes;
	event.arg.trace.machine = MT_ELF_MACHINE;
	event.arg.trace.page_bytes = PAGE_BYTES;
	event.text[MT_TEXT_TRACE_HOST] = text_of(system.nodename);
	event.text[MT_TEXT_TRACE_KERNEL] = text_of(system.release);
	event.text[MT_TEXT_TRACE_COMMAND] = clipped(settings->command_line);
	put(recorder, &event);
}

static void put_pools(struct recorder *recorder)
{
	struct mt_event event = { .type = MT_POOL };

	vec_for_each(name, &recorder->settings->engine.pools.names) {
		event.arg.pool.id++;
		event.text[MT_TEXT_NAME] = clipped(*name);
		put(recorder, &event);
	}
}

void recorder_start(struct recorder *recorder, struct sink *output)
{
	struct engine *engine = recorder->engine;

	recorder->dispatcher.output = output;
	recorder->started = engine_time(engine);
	put_header(recorder);
	put_pools(recorder);
	if (engine->kernel_sample_bytes)
		kernel_memory_begin(&recorder->dispatcher.kernel);
	if (engine->limitation)
		give_notice(recorder, false, engine->limitation);
	if (engine->misses_kills)
		oom_watch_start(&recorder->dispatcher.poller.oom_watch, engine->settings->command);
	if (engine->settings->command)
		launch_go(&recorder->launch);
	engine->ops->wake(engine);
}

/* The first signal goes on to a running command, which gets some time to end. Any other stops. */
static void follow_signal(struct recorder *recorder)
{
	int number = signals_take();

	if (!number)
		return;
	if (recorder->forwarded_signal || !recorder->launch.pid) {
		recorder->deadline = monotonic_time();
		return;
	}
	recorder->forwarded_signal = true;
	/* It may die of the signal, and then has no exit to be scanned at. */
	copy_all(recorder, true);
	launch_forward(&recorder->launch, number);
	/* A signal that went to the reader and then to its group has come twice by now. */
	signals_take();
	recorder->deadline = monotonic_time() + SIGNAL_GRACE;
}

static void begin_recording(struct recorder *recorder)
{
	recorder->is_recording = true;
	poller_begin(&recorder->dispatcher.poller);
	if (recorder->settings->duration && !recorder->deadline)
		recorder->deadline = monotonic_time() + recorder->settings->duration;
}

/* The kernel's stand-in is none. */
static bool saw_process(const struct recorder *recorder)
{
	return recorder->model->processes.count > (recorder->engine->kernel_sample_bytes ? 1 : 0);
}

static struct engine_progress progress_until(const struct recorder *recorder, u64 until)
{
	const struct model *model = recorder->model;

	return (struct engine_progress){
		.started = model->recording.started,
		.until = until,
		.running = &model->running,
		.saw_process = saw_process(recorder),
		.none_alive = poller_saw_none_alive(&recorder->dispatcher.poller),
		.cpu_time = recorder->dispatcher.nr_cpu_samples *
			    recorder->settings->engine.cpu_period,
	};
}

/* Only the command's own status can be known, because the reader is its parent. */
static void put_missing_exit(struct recorder *recorder, u32 pid)
{
	struct mt_event event = { .type = MT_EXIT, .pid = pid, .tid = pid };
	struct launch *launch = &recorder->launch;

	event.arg.exit.status = MT_STATUS_UNKNOWN;
	if (pid == (u32)launch->first_pid && launch_reap(launch, true))
		event.arg.exit.status = launch->wait_status;
	capture_take_event(&recorder->capture, &event);
}

static u64 size_of_process(struct model *model, u32 pid)
{
	const struct process *process = model_process(model, pid);

	return process ? rss_and_swap(&process->rss) : 0;
}

static int compare_sizes(const void *left, const void *right, void *model)
{
	return compare(size_of_process(model, *(const u32 *)right),
		       size_of_process(model, *(const u32 *)left));
}

/* Largest first, as the OOM killer chooses: a job's launcher may have killed the rest by now. */
static void put_missing_exits(struct recorder *recorder, const struct engine_progress *progress)
{
	pid_list pids = recorder->engine->ops->find_vanished(recorder->engine, progress);

	if (pids.count)
		qsort_r(pids.at, pids.count, sizeof(*pids.at), compare_sizes, recorder->model);
	vec_for_each(pid, &pids)
		put_missing_exit(recorder, *pid);
	vec_free(&pids);
}

static void maintain_engine(struct recorder *recorder, u64 until)
{
	struct engine_progress progress = progress_until(recorder, until);
	struct poller *poller = &recorder->dispatcher.poller;
	struct engine *engine = recorder->engine;

	put_missing_exits(recorder, &progress);
	engine->ops->maintain(engine, &progress);
	/* Once the engine gives up the heap, the model's blocks go stale. */
	if (poller->residency.knows_blocks && !engine->records_heap) {
		poller->residency.knows_blocks = false;
		poller->scans_pages = false;
	}
}

static bool has_caught_up(const struct recorder *recorder, u64 until)
{
	return drain_is_empty(&recorder->drain) || monotonic_time() < until + MAX_LAG;
}

/* What is done between rounds of draining. All records up to @until have been taken. */
static void maintain(struct recorder *recorder, u64 until)
{
	capture_expire(&recorder->capture, until);
	kernel_memory_tick(&recorder->dispatcher.kernel);
	if (has_caught_up(recorder, until))
		poller_tick(&recorder->dispatcher.poller);
	maintain_engine(recorder, until);
	if (recorder->settings->may_doze && until > recorder->started + DOZING_AGE)
		drain_doze(&recorder->drain);
}

static bool targets_are_gone(struct recorder *recorder, u64 until)
{
	struct engine_progress progress = progress_until(recorder, until);
	struct engine *engine = recorder->engine;

	if (traces_machine(engine->settings) || engine->settings->cgroup)
		return false;
	if (!launch_reap(&recorder->launch, false))
		return false;
	return recorder->launch.never_ran || engine->ops->targets_are_gone(engine, &progress);
}

/* What is still queued is dropped, since it would take memory too. */
static void check_bounds(struct recorder *recorder)
{
	autofree char *cause = bounds_check(&recorder->bounds, recorder->model, &recorder->drain);
	autofree char *text = NULL;

	if (!cause)
		return;
	text = format(
		"the recording was ended early, because %s; give it more, or for a large heap add --sample-bytes",
		cause);
	give_notice(recorder, true, text);
	recorder->is_cut_short = true;
}

/* The totals are to be those of the moment of the signal, or later. */
static void follow_snapshot_request(struct recorder *recorder, u64 until)
{
	struct capture *capture = &recorder->capture;

	recorder->is_snapshot_due = false;
	if (signals_take_snapshot_request())
		recorder->snapshot_asked_at = monotonic_time() - capture->clock_offset;
	if (!recorder->snapshot_asked_at)
		return;
	if (until < recorder->snapshot_asked_at) {
		recorder->engine->ops->wake(recorder->engine);
		return;
	}
	recorder->snapshot_asked_at = 0;
	recorder->is_snapshot_due = true;
	recorder_find_lost(recorder);
	kernel_memory_tell(&recorder->dispatcher.kernel);
	poller_look_at_all(&recorder->dispatcher.poller);
	recorder->model->recording.ended = capture->now;
}

void recorder_fold_all(struct recorder *recorder)
{
	bounds_fold_all(&recorder->bounds, &recorder->dispatcher.poller);
}

bool recorder_step(struct recorder *recorder)
{
	bool last;
	u64 until = take_batch(recorder, &last);

	follow_signal(recorder);
	bounds_fold(&recorder->bounds, &recorder->dispatcher.poller);
	own_share_check(&recorder->own_share, &recorder->dispatcher.poller.stream,
			recorder->bounds.own_at_look);
	check_bounds(recorder);
	if (recorder->is_cut_short)
		return false;
	follow_snapshot_request(recorder, until);
	if (until) {
		if (!recorder->is_recording && until >= recorder->started)
			begin_recording(recorder);
		maintain(recorder, until);
		if (recorder->engine->has_failed)
			return false;
		if (recorder->is_recording && targets_are_gone(recorder, until))
			return false;
	}
	if (recorder->deadline && monotonic_time() >= recorder->deadline)
		return false;
	return !recorder->dispatcher.output_failed;
}

int recorder_stop(struct recorder *recorder)
{
	struct engine *engine = recorder->engine;
	bool last = false;

	copy_all(recorder, false);
	engine->ops->stop(engine);
	drain_finish(&recorder->drain);
	while (!last)
		take_batch(recorder, &last);
	kernel_memory_tell(&recorder->dispatcher.kernel);
	if (!recorder->is_cut_short)
		poller_look_at_all(&recorder->dispatcher.poller);
	engine->ops->finish(engine, !recorder->launch.never_ran && !recorder->is_cut_short);
	if (engine->settings->cgroup && !saw_process(recorder))
		give_notice(recorder, true,
			    "no process was ever in the cgroup; check its name with systemd-cgls");
	put(recorder, &(struct mt_event){ .type = MT_END });
	if (recorder->dispatcher.output_failed || recorder->launch.never_ran)
		return -1;
	return engine->has_failed ? -1 : 0;
}

int recorder_status(struct recorder *recorder, bool failed)
{
	struct launch *launch = &recorder->launch;
	bool has_ended;

	/* The command may run for long yet, and needs the memory more. */
	if (recorder->is_cut_short) {
		model_free(recorder->model);
		capture_free(&recorder->capture);
		malloc_trim(0);
		failed = true;
	}
	has_ended = launch_reap(launch, failed && !recorder->forwarded_signal);
	if (!has_ended)
		say("%s is still running, as process %d", launch->name, launch->pid);
	recorder->engine->ops->close(recorder->engine, !has_ended);
	return failed ? EXIT_FAILURE : launch->status;
}
