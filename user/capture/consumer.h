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
	/* A process may be about to exit. It waits with its memory until it is resumed, or @held_until. */
	void (*exiting)(struct consumer *consumer, const struct mt_event *hold, u64 held_until);
	/* It has had every event up to capture.alarm, and no later one. It must set that anew. */
	void (*alarm)(struct consumer *consumer);
};

#endif
