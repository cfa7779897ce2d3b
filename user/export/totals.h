/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A trace without events: a checkpoint that is spread out over the time that it stands for. Each
 * process begins when it did, has its levels at each moment of the history, and gets its totals
 * when it ended. So whatever follows a trace as it is read, such as a job's merge, follows this one.
 */
#ifndef EXPORT_TOTALS_H
#define EXPORT_TOTALS_H

#include "analysis/history.h"

/* All of it that comes before checkpoint_end_timeline(). */
int totals_write(const struct history *history, struct sink *sink);

#endif
