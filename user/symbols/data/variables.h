/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A binary's static and thread-local variables, by its symbols. */
#ifndef SYMBOLS_DATA_VARIABLES_H
#define SYMBOLS_DATA_VARIABLES_H

#include "symbols/binary.h"

/* These two return NULL where no symbol lies. */
const struct symbol *binary_variable_at(struct binary *binary, u64 address);
const struct symbol *binary_thread_local_at(struct binary *binary, u64 offset);
/* As the source has it. A string to free. */
char *variable_name(const struct symbol *symbol);
bool binary_imports(const struct binary *binary, const char *name);

#endif
