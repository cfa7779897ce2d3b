/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asking a running JVM to write its perf map. */
#ifndef CAPTURE_GENERATED_JCMD_H
#define CAPTURE_GENERATED_JCMD_H

#include "base/util.h"

#define JCMD_COMMAND "Compiler.perfmap"

/*
 * Returns a descriptor for jcmd_has_ended(), which the caller closes. Returns -1, quietly, if the
 * JVM cannot safely be asked. jcmd is never killed, which would leave a file in the JVM's folder.
 */
int jcmd_start(u32 jvm);
/* Waits for at most @patience. A signal ends the wait, since a stopped JVM never answers. */
bool jcmd_has_ended(int jcmd, u64 patience);
bool jvm_writes_map_at_exit(u32 jvm);

#endif
