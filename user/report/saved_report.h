/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading back what "report --json" wrote, as a baseline. */
#ifndef REPORT_SAVED_REPORT_H
#define REPORT_SAVED_REPORT_H

#include "analysis/comparison.h"
#include "formats/input.h"

int comparable_from_json(struct comparable *comparable, struct input *input);

#endif
