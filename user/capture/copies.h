/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A program that copies its code copies the probes' breakpoints with it. The kernel
 * probes only files, so it would answer such a breakpoint with a fatal SIGTRAP.
 */
#ifndef CAPTURE_COPIES_H
#define CAPTURE_COPIES_H

#include "engines/engine.h"

/* @copy is a code record of @binary. Puts the file's bytes back, and gives notice of the gap. */
void remove_copied_breakpoints(struct engine *engine, const struct binary *binary,
			       const struct mt_event *copy);

#endif
