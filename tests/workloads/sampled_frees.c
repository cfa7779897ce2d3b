// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * usage: sampled_frees READER
 *
 * Frees many blocks that were not sampled, while the reader is stopped. A
 * tracer that takes them for sampled ones overfills its ring.
 */
#include "workload.h"

#include <signal.h>

#define COUNT 20000

static void *blocks[COUNT];

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	/* A block of no bytes is never sampled. */
	for (int i = 0; i < COUNT; i++)
		blocks[i] = use(malloc(0)); /* NOLINT(clang-analyzer-optin.portability.UnixAPI) */
	sleep_ms(500);
	CHECK(kill((pid_t)parse_number(argv[1]), SIGSTOP) == 0);
	for (int i = 0; i < COUNT; i++)
		free(blocks[i]);
	return kill((pid_t)parse_number(argv[1]), SIGCONT);
}
