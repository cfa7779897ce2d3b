/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * For stubs.c and each CPU's stubs.S. Each stub puts its number in a register, and their common
 * part lays the arguments out as an array for enter_stub(). Its personality routine, leave_stub(),
 * is given as a 32-bit distance, and hears of each exception that passes.
 */
#ifndef AGENT_PRELOAD_STUBS_H
#define AGENT_PRELOAD_STUBS_H

#define NR_STUBS 1024
#define STUB_BYTES 16
#define ENCODING_DISTANCE 0x1b

#endif
