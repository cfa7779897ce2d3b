/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the module which processes to trace. */
#ifndef ENGINES_MODULE_ATTACH_H
#define ENGINES_MODULE_ATTACH_H

#include "engines/module/device.h"

struct attacher {
	int device;
	bool places_probes;
};

/* From its coming exec on. @name is for the message. */
int attach_command(int device, u32 pid, const char *name);
/* With all their descendants. */
int attach_processes(const struct attacher *attacher, const pid_list *pids);
/* Those of its members that are not keys of @traced. */
int attach_cgroup(const struct attacher *attacher, const struct cgroup_target *cgroup,
		  const struct map *traced);
int attach_machine(const struct attacher *attacher);

#endif
