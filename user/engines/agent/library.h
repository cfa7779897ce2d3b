/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the preload library. */
#ifndef ENGINES_AGENT_LIBRARY_H
#define ENGINES_AGENT_LIBRARY_H

#include "base/util.h"

#define LIBRARY_NAME "libmemtrace.so"

/* Returns a path that LD_PRELOAD can take, to free. With @for_others, any user can read it. */
char *library_path(bool for_others);
/* A temporary copy must stay while a process has its path: anyone could take the name. */
void library_set_needed(bool needed);

#endif
