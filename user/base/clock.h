/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moments as people give and read them, in local time. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include "base/text.h"

struct moment {
	enum { MOMENT_NONE, AFTER_START, BEFORE_END, TIME_OF_DAY, DATE_AND_TIME } kind;
	u64 value; /* in nanoseconds */
};

/* When a recording ran, by its own clock, and the time of day at which it started. */
struct span {
	u64 started, ended, wall_time;
};

/* 90s, -10m, 03:00, 03:00:30 or "2026-01-31 03:00". Says nothing when it fails. */
bool parse_moment(const char *text, struct moment *moment);
/* By the recording's clock, and never before its start. */
u64 resolve_moment(struct moment moment, const struct span *span);

struct short_text wall_text(u64 wall_time); /* 2026-01-31 03:00:30 CET */

#endif
