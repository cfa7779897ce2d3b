/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling whether a file is a CPython interpreter, and where that keeps its frames. */
#ifndef SYMBOLS_PYTHON_INTERPRETER_H
#define SYMBOLS_PYTHON_INTERPRETER_H

#include "symbols/cfi.h"

#include <memtrace/python/layout.h>

#define PYTHON_VERSION(major, minor) ((major) << 8 | (minor))
/* The evaluator, and the parts that a compiler has split off it. */
#define MAX_EVALUATOR_PARTS 4

struct interpreter {
	const char *obstacle; /* why its frames cannot be read; or NULL, and then it has a layout */
	struct mt_python_layout layout;
	bool is_alone; /* the file has no program of anyone else's in it */
	struct extent evaluator[MAX_EVALUATOR_PARTS];
};

/* Returns one to free, or NULL if @binary has none. */
struct interpreter *find_interpreter(const struct binary *binary);
/* The two functions after this one need it to have been called. */
void find_evaluator_parts(struct binary *binary, const struct unwind_table *table);
bool is_in_evaluator(const struct interpreter *interpreter, u64 address);
/* Whether the code is the interpreter's, and not that of a program which it is linked into. */
bool is_interpreters_code(const struct binary *binary, u64 address);

/* NULL unless @binary is an interpreter whose frames can be read. */
static inline const struct mt_python_layout *python_layout_of(const struct binary *binary)
{
	return binary->python && !binary->python->obstacle ? &binary->python->layout : NULL;
}

#endif
