/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of the commands that export. */
#ifndef CLI_EXPORT_OPTIONS_H
#define CLI_EXPORT_OPTIONS_H

#include "cli/options.h"
#include "export/export.h"

/* Check the options, and prepare @export for the format of that name. Fails for wrong usage. */
int export_from_options(struct export *export, const struct options *options, const char *format);

#endif
