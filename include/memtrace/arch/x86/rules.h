/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/* The rules and the registers of a walk on x86-64. Only for unwind.h. */
#ifndef MEMTRACE_ARCH_X86_RULES_H
#define MEMTRACE_ARCH_X86_RULES_H

#define MT_PLT_ENTRY_BYTES 16

/* As the psABI numbers them for DWARF. */
/* clang-format off */
enum mt_register_number {
	MT_AX, MT_DX, MT_CX, MT_BX, MT_SI, MT_DI, MT_BP, MT_SP,
	MT_R8, MT_R9, MT_R10, MT_R11, MT_R12, MT_R13, MT_R14, MT_R15,
	MT_NR_REGISTERS,
};
/* clang-format on */

/* base + 8 * index + offset */
struct mt_formula {
	__s16 offset;
	__u8 base : 4, index : 4; /* an index of MT_SP is none, as in an instruction */
	__s8 added_words;
};

/*
 * For a register that is saved where a rule cannot say. This is the slot of the
 * return address, so a frame that is counted from the register ends the walk.
 */
#define MT_SLOT_UNKNOWN (-1)
#define MT_NR_PUSHED_REGISTERS 4
#define MT_MAX_SKIPPED_SLOTS 7

/* Where r12 to r15 are saved. Prologues push them one after another, in either order. */
struct mt_pushes {
	__u8 mask : MT_NR_PUSHED_REGISTERS; /* r12 has the lowest bit */
	__u8 skipped : 3; /* slots between the return address and the first */
	__u8 r15_first : 1; /* with an empty mask: all four are in MT_SLOT_UNKNOWN */
};

struct mt_rule {
	union {
		__s32 offset;
		struct mt_formula formula;
	};
	__u8 kind;
	__s8 bp, bx; /* where the caller's value is, in words from the CFA; 0 if in the register */
	struct mt_pushes pushes; /* the module of release 0.1.0 wants zeros */
};

struct mt_cursor {
	__u64 ip, sp;
	struct mt_register bp, bx;
	bool interrupted; /* @ip is the next instruction to run, not a return address */
	/*
	 * The rest, by number, or NULL. Few stacks need them, so a walk is first tried without.
	 * One that no frame has saved is taken to be unchanged, even if the ABI lets a callee
	 * change it: assembly keeps its frame in such a register across calls of its own helpers.
	 */
	struct mt_register *others;
};

#endif
