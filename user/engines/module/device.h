/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One recording of /dev/memtrace. */
#ifndef ENGINES_MODULE_DEVICE_H
#define ENGINES_MODULE_DEVICE_H

#include "capture/rings.h"

struct device {
	int fd;
	struct mt_setup setup;
};

bool device_is_usable(const char *path);
int device_open(struct device *device, const char *path);
/* Fill in device->setup first; a ring_bytes of 0 gets a default. Adds the rings to @set. */
int device_setup(struct device *device, struct ring_set *set);
/* Returns 1, quietly, if the process is gone, has no memory, or is traced already. */
int device_attach(struct device *device, u32 pid, u32 flags);
int device_follow_cgroup(struct device *device, const char *path);
int device_start(struct device *device);

/* Whether a seccomp filter sees, and so may kill for, the system call behind return probes. */
bool return_probes_meet_seccomp(void);

#endif
