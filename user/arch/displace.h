/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making room for a jump at a function's entry. */
#ifndef ARCH_DISPLACE_H
#define ARCH_DISPLACE_H

#include "arch/machine.h"

#include <memtrace/agent/patch.h>

/* Returns false if the instructions cannot move, or if @code ends before there is room. */
bool displace_entry(struct machine_code code, struct mt_displaced *displaced);
/* Of the instruction with which @code begins if an indirect call must land on such a one; or 0. */
size_t landing_pad_bytes(struct machine_code code);

#endif
