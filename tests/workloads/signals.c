// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts the SIGINTs and SIGTERMs that it gets, up to a second after the first. */
#include "workload.h"

#include <signal.h>

/* The exit status is this plus the count. */
#define EXIT_BASE 40

static volatile sig_atomic_t count;

static void on_signal(int number __attribute__((unused)))
{
	count++;
}

int main(void)
{
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	create_file("ready");
	while (!count)
		sleep_ms(1);
	/* In parts, because a signal cuts a sleep short. */
	for (int i = 0; i < 20; i++)
		sleep_ms(50);
	return EXIT_BASE + count;
}
