// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts the SIGINTs and SIGTERMs that it gets in the second after the first. */
#include "ledger.h"

#include <signal.h>

static volatile sig_atomic_t count;

static void on_signal(int number)
{
	count += !!number;
}

int main(void)
{
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	CHECK(!symlink(".", "ready"));
	while (!count)
		usleep(1000);
	for (int i = 0; i < 20; i++)
		usleep(50000);
	return 40 + count;
}
