// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: many_stacks COUNT: one block from each of COUNT stacks, which spell it in binary. */
#include "ledger.h"

static SITE void site_digit(long rest)
{
	if (rest <= 1) {
		GOT(malloc(8), 8);
	} else if (rest % 2) {
		site_digit(rest / 2);
		__asm__ volatile("nop");
	} else {
		site_digit(rest / 2);
		__asm__ volatile("nop; nop");
	}
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long i = strtol(argv[1], NULL, 10); i; i--)
		site_digit(i);
	print_ledger();
	return 0;
}
