/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A stage that passes on some processes and a stretch of time, as a trace of its own. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "base/clock.h"
#include "model/model.h"

struct selection {
	struct sink sink, *next;
	pid_list pids; /* the caller's; none for all */
	struct moment from, until;
	u64 ended; /* the trace's last time, if either moment needs it */

	u64 first, last;
	struct model *earlier; /* the processes, until the stretch begins */
	struct map seen; /* pids */
	bool cuts_start, began;
};

/* Fill in the wishes first. */
void selection_init(struct selection *selection, struct sink *next);
/* Fails if the trace has nothing that was asked for. */
int selection_check(const struct selection *selection, const char *name);
void selection_free(struct selection *selection);

#endif
