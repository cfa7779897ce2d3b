// SPDX-License-Identifier: GPL-2.0-or-later
/* Has a thread, a child, blocks and a mapping before anyone attaches. */
#include "ledger.h"

#include <sys/wait.h>

static SITE void site_thread(void)
{
	for (int i = 0; i < 30; i++)
		GOT(malloc(100), 100);
}

static SITE void site_child(void)
{
	for (int i = 0; i < 20; i++)
		GOT(malloc(200), 200);
}

static SITE void site_main(void)
{
	for (int i = 0; i < 10; i++)
		GOT(malloc(300), 300);
}

static void *run_thread(void *unused)
{
	pthread_setname_np(pthread_self(), "old thread");
	meet("ready", "go");
	site_thread();
	return unused;
}

int main(void)
{
	void *older[5];
	pthread_t thread;

	for (int i = 0; i < 5; i++)
		older[i] = use(malloc(1000));
	if (!fork()) {
		meet("child-ready", "go");
		site_child();
		print_ledger();
		_exit(0);
	}
	CHECK(!pthread_create(&thread, NULL, run_thread, NULL) && !pthread_join(thread, NULL));
	for (int i = 0; i < 5; i++)
		free(older[i]);
	site_main();
	wait(NULL);
	print_ledger();
	return 0;
}
