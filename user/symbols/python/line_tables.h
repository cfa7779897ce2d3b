/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a Python frame's instruction to its line. CPython has had three formats of table for that. */
#ifndef SYMBOLS_PYTHON_LINE_TABLES_H
#define SYMBOLS_PYTHON_LINE_TABLES_H

#include "symbols/python/interpreter.h"

/* @instruction is as in struct mt_python_frame. Returns 0 if it has no line. */
u32 python_line(u32 version, struct mt_text table, u32 first_line, s32 instruction);

#endif
