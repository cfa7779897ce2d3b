/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of the commands that record. */
#ifndef CLI_LIVE_H
#define CLI_LIVE_H

#include "cli/options.h"
#include "recorder/recorder.h"

/* Returns an exit status. */
int settings_from_options(struct recorder_settings *settings, const struct options *options);
/* As recorder_prepare(), but where the module is lacking, it gives the command that does without. */
int prepare_or_advise(struct recorder *recorder, const struct recorder_settings *settings,
		      const struct options *options, struct model *model);

#endif
