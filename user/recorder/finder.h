/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When to scan for pointers. A process is copied at once, and the copy is searched when the model
 * has had every event up to its instant, and no later one.
 */
#ifndef RECORDER_FINDER_H
#define RECORDER_FINDER_H

#include "capture/capture.h"
#include "recorder/lost/copy.h"
#include "recorder/stream.h"

struct waiting_copy {
	struct process_copy copy;
	u64 serial; /* of its process */
	bool is_last;
};

struct finder {
	struct copier copier;
	const struct stream *stream;
	struct capture *capture;
	VEC(struct waiting_copy) waiting; /* oldest first */
};

/* With @is_last, the process is about to be ended. The model may move on meanwhile. */
void finder_copy_running(struct finder *finder, u32 pid, bool is_last);
/* Returns NULL, or the pause that now keeps the process in place of its @hold. */
struct pause *finder_copy_exiting(struct finder *finder, const struct mt_event *hold);
/* At the capture's alarm. */
void finder_search(struct finder *finder);
void finder_free(struct finder *finder);

#endif
