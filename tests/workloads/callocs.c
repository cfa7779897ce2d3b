// SPDX-License-Identifier: GPL-2.0-or-later
/* Built with musl, whose calloc calls malloc. */
#include "ledger.h"

static SITE void site_callocs(void)
{
	for (int i = 0; i < 200000; i++)
		free(ALLOCATED(calloc(1, 300), 300));
}

int main(void)
{
	site_callocs();
	print_ledger();
	return 0;
}
