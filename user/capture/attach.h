/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling the module which running processes to trace. */
#ifndef CAPTURE_ATTACH_H
#define CAPTURE_ATTACH_H

#include "capture/device.h"
#include "capture/procfs.h"

/* With all their descendants. */
int attach_processes(struct device *device, const pid_list *pids);
int attach_machine(struct device *device);

#endif
