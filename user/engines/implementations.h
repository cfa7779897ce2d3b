/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engines, and what they share. Only for user/engines. */
#ifndef ENGINES_IMPLEMENTATIONS_H
#define ENGINES_IMPLEMENTATIONS_H

#include "engines/engine.h"

extern const struct engine_ops module_engine, agent_engine;

/* Takes over @fd. If that is negative, returns NULL and leaves errno alone. */
struct binary *binary_of_descriptor(int fd);

#endif
