/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* What hooks.S needs to know of C. index.c checks each. */
#ifndef AGENT_INLINE_LAYOUT_H
#define AGENT_INLINE_LAYOUT_H

#define SETTINGS_IS_ACTIVE 56
#define SETTINGS_RECORDS_ALL 57
#define SETTINGS_HAS_SVE 58
#ifdef __x86_64__
#define FRAME_CALLER 88
#define FRAME_STACK_ARGS 104
#else
#define FRAME_CALLER 152
#define FRAME_STACK_ARGS 176
#endif
#define SLOT_UNTIL 64
#define SLOT_BYTES 192
#define SLOT_BITS 13
#define SLOT_MULTIPLIER 0x9e3779b97f4a7c15
#define FILTER_INDEX_BITS 15
#define FILTER_SHIFT 5

#endif
