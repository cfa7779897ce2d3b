/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeping the reader's own memory within bounds, and noticing when it cannot be. */
#ifndef RECORDER_BOUNDS_H
#define RECORDER_BOUNDS_H

#include "capture/drain.h"
#include "recorder/poller.h"

/* Zeroed is ready. */
struct bounds {
	bool keeps_every_process;
	u64 fold_due; /* as model.nr_entries_made counts */
	u64 glance_due, look_due;
	u64 own_at_look; /* the reader's memory */
};

/* Fold the older of the threads and processes that have ended, if enough is new. */
void bounds_fold(struct bounds *bounds, struct poller *poller);
void bounds_fold_all(struct bounds *bounds, struct poller *poller);
/* Also sets how long @drain's queue may get. Returns why the recording must end, to free, or NULL. */
char *bounds_check(struct bounds *bounds, const struct model *model, struct drain *drain);

#endif
