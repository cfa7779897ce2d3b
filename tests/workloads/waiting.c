// SPDX-License-Identifier: GPL-2.0-or-later
/* Has a thread, a child, blocks and a mapping before anyone attaches. */
#include "ledger.h"

#include <sys/wait.h>

static SITE void site_thread(void)
{
	for (int i = 0; i < 30; i++)
		ALLOCATED(malloc(100), 100);
}

static SITE void site_child(void)
{
	for (int i = 0; i < 20; i++)
		ALLOCATED(malloc(200), 200);
}

static SITE void site_main(void)
{
	for (int i = 0; i < 10; i++)
		ALLOCATED(malloc(300), 300);
}

static void *run_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "old thread");
	rendezvous("ready", "go");
	site_thread();
	return unused;
}

int main(void)
{
	void *older[5];

	for (int i = 0; i < COUNT_OF(older); i++)
		older[i] = use(malloc(1000));
	if (!fork()) {
		rendezvous("child-ready", "go");
		site_child();
		print_ledger();
		_exit(0);
	}
	run_threads(1, run_thread, NULL);
	for (int i = 0; i < COUNT_OF(older); i++)
		free(older[i]);
	site_main();
	wait(NULL);
	print_ledger();
	return 0;
}
