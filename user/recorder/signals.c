// SPDX-License-Identifier: GPL-2.0-or-later
#include "recorder/signals.h"

#include <signal.h>
#include <stdatomic.h>

static atomic_int stop_signal;
static atomic_bool wants_snapshot;
static struct engine *_Atomic engine_to_wake;

static void on_signal(int number)
{
	struct engine *engine = engine_to_wake;

	if (number == SIGUSR1)
		wants_snapshot = true;
	else if (number != SIGCHLD)
		stop_signal = number;
	if (engine)
		engine->ops->wake(engine);
}

void signals_catch(void)
{
	struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Under nohup, it stays ignored. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
	action.sa_flags = SA_RESTART | SA_NOCLDSTOP;
	sigaction(SIGCHLD, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	/* A write then fails with an errno, which makes a better message. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

void signals_wake(struct engine *engine)
{
	engine_to_wake = engine;
}

int signals_take(void)
{
	return atomic_exchange(&stop_signal, 0);
}

bool signals_take_snapshot_request(void)
{
	return atomic_exchange(&wants_snapshot, false);
}

void signals_quit(void)
{
	on_signal(SIGTERM);
}
