/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a row of DWARF's call frame information to the rule that this CPU's stack walker follows. */
#ifndef ARCH_FRAMES_H
#define ARCH_FRAMES_H

#include "base/byte_reader.h"

#include <memtrace/unwind.h>

/* The registers that the walker restores, apart from the stack pointer. */
enum frame_register {
	FRAME_POINTER,
	FRAME_BASE_POINTER, /* a second register that the CFA may be counted from */
	FRAME_RETURN_ADDRESS,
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

struct cfi_row {
	enum mt_rule_kind cfa_kind;
	s64 cfa_offset;
	struct register_rule registers[NR_FRAME_REGISTERS];
};

/* These two take DWARF's number for a register. */
enum frame_register frame_register_of(u64 number);
enum mt_rule_kind cfa_kind_of(u64 number);

/* These two take a DWARF expression. */
void set_cfa_expression(struct cfi_row *row, struct byte_reader expression);
struct register_rule register_rule_of(struct byte_reader expression);

struct mt_rule walker_rule_of(const struct cfi_row *row);

/* @rule holds from @address until the next call, or the function's end. */
typedef void (*rule_fn)(void *context, u64 address, struct mt_rule rule);

#endif
