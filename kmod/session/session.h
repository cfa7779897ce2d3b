/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A session is one recording. This layer starts and stops its hooks in the right
 * order, and keeps two sessions from probing one heap.
 */
#ifndef MT_SESSION_H
#define MT_SESSION_H

#include <linux/mutex.h>

#include "uprobes/uprobes.h"

struct mt_session {
	struct mt_tracer *tracer;
	struct list_head node;
	bool ready; /* publishes the tracer's setup */
	/* Held by every ioctl but BEAT and RESUME, which must get through while others wait. */
	struct mutex lock;
	bool started;
};

struct mt_session *mt_session_create(void);
void mt_session_destroy(struct mt_session *session);

/* These need the lock. */
int mt_session_setup(struct mt_session *session, struct mt_setup *setup);
int mt_session_attach(struct mt_session *session, const struct mt_attach *attach);
int mt_session_start(struct mt_session *session);
int mt_session_forget(struct mt_session *session, const struct mt_forget *request);
/* The rings stay readable. */
void mt_session_stop(struct mt_session *session);

int mt_session_beat(struct mt_session *session, struct mt_beat *beat);

static inline bool mt_session_is_ready(const struct mt_session *session)
{
	return smp_load_acquire(&session->ready);
}

#endif
