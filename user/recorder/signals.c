// SPDX-License-Identifier: GPL-2.0-or-later
/* When a recording ends: at a signal, or with its last process. */
#include "recorder/internal.h"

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

void capture_catch_signals(void)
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

void capture_wake_on_signals(struct capture *capture)
{
	running_drain = &capture->drain;
}

/* A process is detached during its exec, so it takes a second look, after the rings. */
static bool channel_is_deserted(struct capture *capture, u64 until)
{
	if (capture->model->running.count || channel_has_writers(&capture->channel) ||
	    arrivals_are_pending(&capture->arrivals))
		capture->none_alive_at = 0;
	else if (!capture->none_alive_at)
		capture->none_alive_at = capture_time(capture);
	if (capture->none_alive_at)
		drain_kick(&capture->drain);
	return capture->none_alive_at && until > capture->none_alive_at;
}

/* An exit record can be lost, so also believe /proc, once the rings confirm that no child is left. */
bool capture_targets_are_gone(struct capture *capture, u64 until)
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
		capture->none_alive_at = capture_time(capture);
	return capture->none_alive_at && until > capture->none_alive_at + SECOND;
}

void capture_follow_signal(struct capture *capture)
{
	int number = stop_signal;

	if (!number)
		return;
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
