/* SPDX-License-Identifier: GPL-2.0-or-later */
/* While the main thread awaits a visit, it keeps interrupting that, so that no wait is for good. */
#ifndef ENGINES_INLINE_TICKS_H
#define ENGINES_INLINE_TICKS_H

#include <setjmp.h>
#include <signal.h>

#define TICK_SIGNAL SIGURG

/* Where a tick jumps to, from a system call that the kernel would otherwise start again. */
extern __thread sigjmp_buf *volatile tick_escape;

#endif
