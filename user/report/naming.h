/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling which files lack names or lines, and how to get them. */
#ifndef REPORT_NAMING_H
#define REPORT_NAMING_H

#include "analysis/summary.h"
#include "export/caveats.h"

void add_naming_notes(caveat_list *caveats, const struct summary *summary);

#endif
