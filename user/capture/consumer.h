/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a capture hands its events to. A consumer keeps track of its own failure. */
#ifndef CAPTURE_CONSUMER_H
#define CAPTURE_CONSUMER_H

#include "base/event.h"

struct consumer {
	/* For definitions and notices. */
	struct sink sink;
	/*
	 * For the events of the traced processes, which it may change. A free has
	 * no stack yet, but its return address in heap.caller.
	 */
	void (*take)(struct consumer *consumer, struct mt_event *event);
	/* A hint that these events are about to come. */
	void (*expect)(struct consumer *consumer, const struct mt_event *events, size_t count);
	/* @pid is about to exit, and waits with its memory in place until it is resumed, or @held_until. */
	void (*exiting)(struct consumer *consumer, u32 pid, u64 held_until);
};

#endif
