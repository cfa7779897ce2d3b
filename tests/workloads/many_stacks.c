// SPDX-License-Identifier: GPL-2.0-or-later
/* usage: many_stacks COUNT: one block from each of COUNT stacks, which spell it in binary. */
#include "ledger.h"

/* The nops differ, so that the compiler keeps two calls with two return addresses. */
static SITE void site_digit(long rest)
{
	if (rest <= 1) {
		ALLOCATED(malloc(8), 8);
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
	for (long i = parse_number(argv[1]); i > 0; i--)
		site_digit(i);
	print_ledger();
	return 0;
}
