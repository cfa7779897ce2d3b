// SPDX-License-Identifier: GPL-2.0-or-later
/* What a recording does now and then, between batches. */
#include "recorder/internal.h"
#include "engines/module/attach.h"
#include "model/checkpoint.h"

#include <sys/ioctl.h>

#define SWEEP_INTERVAL SECOND
#define MEMBERS_INTERVAL (250 * MILLISECOND)

/* Without the module, nobody tells of a process that is killed. */
static void end_vanished(struct capture *capture, u64 until)
{
	pid_list pids = arrivals_vanished(&capture->arrivals, capture->model, until);

	vec_for_each(pid, &pids) {
		struct mt_event event = { MT_EXIT, *pid, *pid,
					  .arg.exit.status = MT_STATUS_UNKNOWN };

		if (*pid == (u32)capture->launch.first_pid && launch_reap(&capture->launch, true))
			event.arg.exit.status = capture->launch.wait_status;
		capture_take_event(capture, &event);
	}
	vec_free(&pids);
}

static void take_probes_out(struct capture *capture)
{
	autofree char *text = format(
		"the heap probes slowed the program by about %.0f%% and were taken out after %s; heap figures end there",
		100 * capture->overhead.slowdown,
		duration_text(capture_time(capture) - capture->model->recording.started).text);

	ioctl(capture->device.fd, MT_IOC_UNPROBE);
	capture->stacks.maps.objects.wishes = NULL;
	capture->watcher.knows_blocks = capture->watcher.scans = false;
	put_notice(&capture->settled, capture->now, true, text);
	say("%s", text);
	capture->overhead.slowdown = 0;
}

void capture_do_chores(struct capture *capture, u64 until)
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
		capture->members_due = capture_time(capture) + MEMBERS_INTERVAL;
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
