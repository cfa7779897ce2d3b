/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Between the files of a capture. */
#ifndef CAPTURE_INTERNAL_H
#define CAPTURE_INTERNAL_H

#include "recorder/recorder.h"

static inline bool traces_machine(const struct capture_options *options)
{
	return !options->command && !options->pids.count && !options->cgroup;
}

/* capture.c */
u64 capture_time(const struct capture *capture);

/* intake.c */
void capture_put(struct capture *capture, const struct mt_event *event);
int capture_put_settled(struct sink *sink, const struct mt_event *event);
void capture_take_event(struct capture *capture, struct mt_event *event);
u64 capture_take_batch(struct capture *capture, bool *last);

/* chores.c; all records up to the time @until have been taken. */
void capture_do_chores(struct capture *capture, u64 until);

/* ending.c */
void capture_catch_signals(void);
void capture_wake_on_signals(struct capture *capture);
void capture_follow_signal(struct capture *capture);
bool capture_targets_are_gone(struct capture *capture, u64 until);

#endif
