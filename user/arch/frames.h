/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a row of DWARF's call frame information to the rule that this CPU's stack walker follows. */
#ifndef ARCH_FRAMES_H
#define ARCH_FRAMES_H

#include "arch/machine.h"
#include "base/byte_reader.h"

#include <memtrace/unwind.h>

/* The registers that the walker restores, apart from the stack pointer. */
enum frame_register {
	FRAME_POINTER,
	FRAME_BASE_POINTER, /* a second register that the CFA may be counted from */
	FRAME_FIRST_PUSHED, /* the other registers that a call keeps, if a rule may need them */
	FRAME_RETURN_ADDRESS = FRAME_FIRST_PUSHED + MT_NR_PUSHED_REGISTERS,
	FRAME_OTHER_REGISTER, /* all the rest share this entry, which nothing reads */
	NR_FRAME_REGISTERS,
};

/* DWARF's "register rule": where the caller's value of a register is. */
struct register_rule {
	enum {
		SAVED_IN_REGISTER,
		SAVED_NOWHERE,
		SAVED_AT_CFA, /* plus @offset */
		SAVED_AT_FRAME_POINTER,
		SAVED_ELSEWHERE, /* where the walker cannot follow */
	} kind;
	s64 offset;
};

/* As the register of a row whose CFA has yet to be defined. */
#define NO_CFA_REGISTER UINT64_MAX

struct cfi_row {
	/* An expression stands in for these two until a register is named again. */
	u64 cfa_register; /* DWARF's number */
	s64 cfa_offset;
	struct byte_reader cfa_expression; /* all NULL if there is none */
	struct register_rule registers[NR_FRAME_REGISTERS];
};

/* These take DWARF's number for a register, and a DWARF expression. */
enum frame_register frame_register_of(u64 number);
struct register_rule register_rule_of(struct byte_reader expression);

struct mt_rule walker_rule_of(const struct cfi_row *row);

/* Whether it is one of this CPU's own, with no operand, that changes no rule. */
bool is_ignored_cfi_opcode(u8 opcode);
/* These two are for code that has no call frame information. Each is zeroed where there is no need. */
extern const struct byte_reader plt_instructions;
struct extent find_signal_return(struct machine_code vdso);

/* @rule holds from @address until the next call, or the function's end. */
typedef void (*rule_fn)(void *context, u64 address, struct mt_rule rule);

#endif
