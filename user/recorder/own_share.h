/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A reader that a job starts is in the job's cgroup, and takes from its limit. */
#ifndef RECORDER_OWN_SHARE_H
#define RECORDER_OWN_SHARE_H

#include "recorder/stream.h"

struct own_share {
	u64 checked; /* the reader's size at the last check */
	bool was_told;
};

/* The reader's anonymous memory if it is within @cgroup, and otherwise 0. */
u64 own_share_of(struct mt_text cgroup);
/*
 * Give notice, once, if @own is much of a limit that a traced process is under too. That does not
 * wait for a kill, which may take the reader with it.
 */
void own_share_check(struct own_share *share, const struct stream *stream, u64 own);

#endif
