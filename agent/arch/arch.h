/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * What the agent knows of a CPU. Each folder has cpu.h, which gives the same names, and the
 * machine code of each way in: stubs.S for preload/, and hooks.S for inline/.
 */
#ifndef AGENT_ARCH_ARCH_H
#define AGENT_ARCH_ARCH_H

#ifdef __x86_64__
#include "x86/cpu.h"
#else
#include "arm64/cpu.h"
#endif

#endif
