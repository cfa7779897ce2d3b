/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The offsets in each version's structures, on a 64-bit CPU. */
#ifndef SYMBOLS_PYTHON_LAYOUTS_H
#define SYMBOLS_PYTHON_LAYOUTS_H

#include "symbols/python/interpreter.h"

/*
 * Fill in all of @layout but its addresses. @runtime is the initial value of _PyRuntime.
 * Returns why it cannot be known, or NULL.
 */
const char *python_offsets(struct mt_python_layout *layout, u32 version, struct mt_text runtime);

#endif
