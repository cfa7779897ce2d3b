/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A traced process that writes what it likes to the agent's rings, and the reader's
 * own stages that take it from there: engine, capture, model and trace writer.
 */
#ifndef SCRIBBLER_H
#define SCRIBBLER_H

#include "fixtures.h"
#include "model/model.h"

#define SCRIBBLED_RINGS 3
#define SCRIBBLER_PID 0x7ffffff0 /* beyond any real one */

/* A script is a series of these, each followed by its words. */
struct scribble {
	u8 ring; /* modulo SCRIBBLED_RINGS */
	u8 then_drain;
	u16 nr_words;
	s32 head_error; /* added to the head that it publishes, in bytes */
};

/* A script that writes @event to ring 0. */
void script_event(word_list *script, const struct mt_event *event);
/* A whole life of a process, with every kind of record that the agent writes. */
word_list sample_script(void);

/* Returns the model of the trace as it reads back, or NULL if that is refused. */
struct model *record_script(const void *script, size_t size);

#endif
