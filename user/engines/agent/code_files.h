/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opening a file that the agent has found mapped, even if it has no path. */
#ifndef ENGINES_AGENT_CODE_FILES_H
#define ENGINES_AGENT_CODE_FILES_H

#include "base/util.h"

/* @path and @key are those of a channel's object. Returns a descriptor, or -1 and an errno. */
int open_code_file(u32 pid, const char *path, u64 key);

#endif
