// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/frames.h"

#include <dwarf.h>

/* DWARF's register numbers, from the x86-64 psABI. */
enum { DWARF_RBX = 3, DWARF_RBP = 6, DWARF_RSP = 7, DWARF_RIP = 16 };

#define OP_RBP_PLUS (DW_OP_breg0 + DWARF_RBP)
#define OP_RSP_PLUS (DW_OP_breg0 + DWARF_RSP)
#define OP_RIP_PLUS (DW_OP_breg0 + DWARF_RIP)

#define SLOT_BYTES 8LL

/*
 * In the PLT, the CFA is rsp + 8 + ((rip & 15) >= N) * 8, where N is the byte
 * of each entry at which its push ends. The literal N follows this start.
 */
static const u8 plt_expression_start[] = { OP_RSP_PLUS, 8, OP_RIP_PLUS, 0, DW_OP_lit15, DW_OP_and };
#define PLT_EXPRESSION_BYTES 11

enum frame_register frame_register_of(u64 number)
{
	switch (number) {
	case DWARF_RBP:
		return FRAME_POINTER;
	case DWARF_RBX:
		return FRAME_BASE_POINTER;
	case DWARF_RIP:
		return FRAME_RETURN_ADDRESS;
	default:
		return FRAME_OTHER_REGISTER;
	}
}

enum mt_rule_kind cfa_kind_of(u64 number)
{
	switch (number) {
	case DWARF_RSP:
		return MT_RULE_SP;
	case DWARF_RBP:
		return MT_RULE_BP;
	case DWARF_RBX:
		return MT_RULE_BX;
	default:
		return MT_RULE_UNSUPPORTED;
	}
}

static bool is_plt_expression(struct byte_reader expression)
{
	return bytes_left(&expression) == PLT_EXPRESSION_BYTES &&
	       !memcmp(expression.at, plt_expression_start, sizeof(plt_expression_start));
}

/* Compilers and linkers write two: the PLT's, and *(rbp + offset) for a realigned stack. */
void set_cfa_expression(struct cfi_row *row, struct byte_reader expression)
{
	u8 operation;

	if (is_plt_expression(expression)) {
		row->cfa_kind = MT_RULE_PLT;
		row->cfa_offset = expression.at[sizeof(plt_expression_start)] - DW_OP_lit0;
		return;
	}
	row->cfa_kind = MT_RULE_UNSUPPORTED;
	operation = read_byte(&expression);
	if (operation != OP_RBP_PLUS)
		return;
	row->cfa_offset = read_sleb128(&expression);
	operation = read_byte(&expression);
	if (operation == DW_OP_deref && !bytes_left(&expression))
		row->cfa_kind = MT_RULE_REALIGNED;
}

struct register_rule register_rule_of(struct byte_reader expression)
{
	static const u8 at_rbp[] = { OP_RBP_PLUS, 0 };

	if (bytes_left(&expression) == sizeof(at_rbp) &&
	    !memcmp(expression.at, at_rbp, sizeof(at_rbp)))
		return (struct register_rule){ .kind = SAVED_AT_FRAME_POINTER };
	return (struct register_rule){ .kind = SAVED_ELSEWHERE };
}

/* Count in stack slots from the CFA, as struct mt_rule does. Returns false if that cannot say it. */
static bool find_slot(struct register_rule saved, __s8 *slot)
{
	if (saved.kind != SAVED_AT_CFA)
		return saved.kind == SAVED_IN_REGISTER || saved.kind == SAVED_NOWHERE;
	*slot = (__s8)(saved.offset / SLOT_BYTES);
	return *slot && *slot * SLOT_BYTES == saved.offset;
}

struct mt_rule walker_rule_of(const struct cfi_row *row)
{
	const struct mt_rule unsupported = { .kind = MT_RULE_UNSUPPORTED };
	struct mt_rule rule = { .kind = row->cfa_kind, .offset = (s32)row->cfa_offset };
	struct register_rule caller = row->registers[FRAME_RETURN_ADDRESS];
	struct register_rule bp = row->registers[FRAME_POINTER];
	bool has_usable_cfa = rule.kind != MT_RULE_UNSUPPORTED && rule.offset == row->cfa_offset;
	bool returns_as_called = caller.kind == SAVED_AT_CFA && caller.offset == -SLOT_BYTES;

	if (caller.kind == SAVED_NOWHERE)
		return (struct mt_rule){ .kind = MT_RULE_OUTERMOST };
	if (!has_usable_cfa || !returns_as_called)
		return unsupported;
	/* Only the loader's lazy binding needs rbx, and a wrong one just ends the walk there. */
	if (!find_slot(row->registers[FRAME_BASE_POINTER], &rule.bx))
		rule.bx = 0;
	if (rule.kind == MT_RULE_REALIGNED)
		return bp.kind == SAVED_AT_FRAME_POINTER ? rule : unsupported;
	if (!find_slot(bp, &rule.bp))
		return unsupported;
	return rule;
}
