/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwind rules for a function that has no call frame information, read off its instructions. */
#ifndef ARCH_PROLOGUES_H
#define ARCH_PROLOGUES_H

#include "arch/frames.h"
#include "arch/machine.h"

/*
 * The function begins with @code, and ends before the address @end. No rule at
 * all is emitted unless every path through it agrees on the size of its frame.
 */
void derive_rules(struct machine_code code, u64 end, rule_fn emit, void *context);

#endif
