/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events for whose a process is, and for the memory of its cgroup and of the machine. */
#ifndef RECORDER_GROUPS_H
#define RECORDER_GROUPS_H

#include "model/model.h"

/* Fills in and sends @event if it is news. @users caches names; @status is from /proc. */
void put_identity(struct map *users, struct mt_event event, const struct process *process,
		  const char *status, struct sink *sink);
void put_groups(const struct model *model, struct sink *sink, u64 now);

#endif
