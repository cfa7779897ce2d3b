/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names that C++ and Rust symbols stand for. */
#ifndef SYMBOLS_DEMANGLER_H
#define SYMBOLS_DEMANGLER_H

#include <stdbool.h>

/* A string to free, or NULL if @symbol is not mangled. */
char *demangle(const char *symbol, bool with_parameters);

#endif
