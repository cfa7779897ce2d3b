// SPDX-License-Identifier: GPL-2.0-or-later
/* Compiled twice into one program, for two static functions of one name. */
#include "workload.h"

#ifdef SECOND
#line 1 "second.c"
#endif

static SITE void helper(long size)
{
	use(malloc(size));
}

void call_second(void);

#ifdef SECOND
void call_second(void)
{
	helper(222);
}
#else
int main(void)
{
	helper(111);
	call_second();
	return 0;
}
#endif
