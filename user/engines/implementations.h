/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engines, and what they share. Only for user/engines. */
#ifndef ENGINES_IMPLEMENTATIONS_H
#define ENGINES_IMPLEMENTATIONS_H

#include "engines/engine.h"

extern const struct engine_ops module_engine, inline_engine, preload_engine;

/* A uprobe on such a jump would run the file's instruction, and go on in the middle of the jump. */
bool has_inline_jumps(u32 pid);

/* Takes over @fd. If that is negative, returns NULL and leaves errno alone. */
struct binary *binary_of_descriptor(int fd);

/* For an engine that finds allocators by their symbols. */
void tell_of_hidden_heap(struct engine *engine, const struct binary *binary, bool has_malloc);
void tell_of_missing_pools(struct engine *engine);

#endif
