/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unwind rules for a function that has no frame information, read off its instructions. */
#ifndef ARCH_X86_PROLOGUES_H
#define ARCH_X86_PROLOGUES_H

#include "symbols/binary.h"

#include <memtrace/unwind.h>

/* Gives no rule at all unless every path through the function agrees on its frame. */
void derive_rules(const struct binary *binary, u64 start, u64 end,
		  void (*add)(void *context, u64 address, struct mt_rule rule), void *context);

#endif
