/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's consumer. It gives each event to the model, the output and the poller, in that order. */
#ifndef RECORDER_DISPATCH_H
#define RECORDER_DISPATCH_H

#include "capture/capture.h"
#include "recorder/finder.h"
#include "recorder/heaps.h"
#include "recorder/kernel_memory.h"
#include "recorder/poller.h"

struct dispatcher {
	struct consumer consumer;
	struct capture *capture;
	struct model *model;
	struct poller poller;
	struct kernel_memory kernel;
	struct heaps heaps;
	struct finder finder;
	struct sink *output; /* or NULL */
	bool output_failed;
	u64 nr_events; /* calls and samples */
	u64 nr_cpu_samples;
};

/* @capture may be initialized later. */
void dispatcher_init(struct dispatcher *dispatcher, struct capture *capture, struct model *model);
void dispatcher_free(struct dispatcher *dispatcher);

#endif
