/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a process's defences would kill it for a return probe. */
#ifndef ENGINES_MODULE_HARDENING_H
#define ENGINES_MODULE_HARDENING_H

#include "engines/allocators.h"

/* On this machine. A probe is for all processes that map its file, so no one process is asked. */
enum return_hazard return_probe_hazard(void);

#endif
