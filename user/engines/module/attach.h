/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the module which running processes to trace. */
#ifndef ENGINES_MODULE_ATTACH_H
#define ENGINES_MODULE_ATTACH_H

#include "engines/module/device.h"
#include "model/model.h"
#include "proc/procfs.h"

/* With all their descendants. */
int attach_processes(struct device *device, const pid_list *pids);
/* Those of its members that @model does not have. */
int attach_cgroup(struct device *device, const char *path, struct model *model);
int attach_machine(struct device *device);

#endif
