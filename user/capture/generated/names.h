/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the names in a perf map say, as V8 and HotSpot write them. */
#ifndef CAPTURE_GENERATED_NAMES_H
#define CAPTURE_GENERATED_NAMES_H

#include "symbols/lines.h"

/* The frame's strings point into @name, which this changes. */
struct source_frame parse_jit_name(char *name);

#endif
