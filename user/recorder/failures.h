/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From calls that got no memory to the records of failed allocations. */
#ifndef RECORDER_FAILURES_H
#define RECORDER_FAILURES_H

#include "capture/stacks.h"
#include "recorder/stream.h"

/* For an allocation that mt_call_failed() is true of. */
void put_failed_allocation(const struct stream *stream, struct stack_resolver *stacks,
			   const struct mt_event *call);
/* For a mapping call with an error. */
void put_failed_mapping(const struct stream *stream, const struct mt_event *call);

#endif
