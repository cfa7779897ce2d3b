/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The values of columns, each in its own unit. */
#ifndef REPORT_COLUMN_TEXT_H
#define REPORT_COLUMN_TEXT_H

#include "analysis/summary.h"

struct short_text signed_count_text(s64 count);
struct short_text column_text(unsigned int column, s64 value);
/* With a plus if it grew. */
struct short_text change_text(unsigned int column, u64 old, u64 new);

#endif
