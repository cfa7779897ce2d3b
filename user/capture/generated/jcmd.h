/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asking a running JVM to write its perf map. */
#ifndef CAPTURE_GENERATED_JCMD_H
#define CAPTURE_GENERATED_JCMD_H

#include "base/util.h"

#include <sys/types.h>

/* Returns jcmd's pid. Returns 0, quietly, if there is no jcmd, or the JVM cannot safely be asked. */
pid_t jcmd_start(u32 jvm);
/* Waits for at most @patience. It is never killed, which would leave a file in the JVM's folder. */
bool jcmd_has_ended(pid_t jcmd, u64 patience);

#endif
