/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the module which processes to trace. */
#ifndef ENGINES_MODULE_ATTACH_H
#define ENGINES_MODULE_ATTACH_H

#include "engines/module/device.h"

/* From its coming exec on. @name is for the message. */
int attach_command(int device, u32 pid, const char *name);
/* With all their descendants. */
int attach_processes(int device, const pid_list *pids);
/* Those of its members that are not keys of @traced. */
int attach_cgroup(int device, const struct cgroup_target *cgroup, const struct map *traced);
int attach_machine(int device);

#endif
