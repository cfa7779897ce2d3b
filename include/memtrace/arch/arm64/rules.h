/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The rules and the registers of a walk on arm64. Only for unwind.h. */
#ifndef MEMTRACE_ARCH_ARM64_RULES_H
#define MEMTRACE_ARCH_ARM64_RULES_H

/* As DWARF numbers them. */
enum mt_register_number { MT_BP = 29, MT_LINK, MT_SP };

/* No rule reads a register that the cursor lacks. */
#define MT_NR_REGISTERS 0
#define MT_NR_PUSHED_REGISTERS 0

#define MT_OFFSET_BITS 28
#define MT_LINK_BITS 24
/* For a frame pointer that is saved where a rule cannot say. */
#define MT_SLOT_UNKNOWN (-128)

/* A frame may save its registers at either end, so the places count from the return address's. */
struct mt_rule {
	__s32 offset : MT_OFFSET_BITS;
	__u32 kind : 4;
	__u32 link : MT_LINK_BITS; /* the words from that place up to the CFA; 0 if it is in x30 */
	__s32 bp : 8; /* the words from there to the caller's x29; 0 if that is in the register */
};

struct mt_cursor {
	__u64 ip, sp;
	struct mt_register bp, link; /* the second is zeroed once it is of no use */
	bool interrupted; /* @ip is the next instruction to run, not a return address */
	bool has_lost_sp; /* a frame record does not say where its frame ends */
	struct mt_register *others; /* not used */
};

#endif
