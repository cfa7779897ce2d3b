/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Getting the agent's library into the command. */
#ifndef ENGINES_AGENT_LIBRARY_H
#define ENGINES_AGENT_LIBRARY_H

#include "base/util.h"

#define LIBRARY_NAME "libmemtrace.so"

/* Put it first in LD_PRELOAD. With @for_any_user, it is a copy that every user can read. */
int library_preload(bool for_any_user);
/* The address space that it takes once loaded. */
size_t library_span(void);
/* A temporary copy must outlast the reader if a process has its path: anyone could take the name. */
void library_keep(void);

#endif
