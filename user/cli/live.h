/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of the commands that capture. */
#ifndef CLI_LIVE_H
#define CLI_LIVE_H

#include "recorder/recorder.h"
#include "cli/options.h"

/* Returns an exit status. */
int capture_from_options(struct capture_options *capture, const struct options *options);

#endif
