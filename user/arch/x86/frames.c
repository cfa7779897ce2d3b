// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/frames.h"

#include <dwarf.h>

/* DWARF's number for it, from the x86-64 psABI. unwind.h has the other registers'. */
#define DWARF_RIP 16

#define OP_RBP_PLUS (DW_OP_breg0 + MT_BP)
#define OP_RSP_PLUS (DW_OP_breg0 + MT_SP)
#define OP_RIP_PLUS (DW_OP_breg0 + DWARF_RIP)

/*
 * In the PLT, the CFA is rsp + 8 + ((rip & 15) >= N) * 8, where N is the byte
 * of each entry at which its push ends. The literal N follows this start.
 */
static const u8 plt_expression_start[] = { OP_RSP_PLUS, 8, OP_RIP_PLUS, 0, DW_OP_lit15, DW_OP_and };
#define PLT_EXPRESSION_BYTES 11

static const struct mt_rule unsupported = { .kind = MT_RULE_UNSUPPORTED };

/* base + 8 * index + offset, or the word there plus @added. The sums wrap, as DWARF's do. */
struct cfa {
	u64 base, index, offset, added;
	bool is_indirect;
};

/* The linker describes its own PLT. */
const struct byte_reader plt_instructions;

bool is_ignored_cfi_opcode(u8 opcode __attribute__((unused)))
{
	return false;
}

/* The C library's has call frame information. */
struct extent find_signal_return(struct machine_code vdso __attribute__((unused)))
{
	return (struct extent){};
}

enum frame_register frame_register_of(u64 number)
{
	switch (number) {
	case MT_BP:
		return FRAME_POINTER;
	case MT_BX:
		return FRAME_BASE_POINTER;
	case MT_R12 ... MT_R15:
		return FRAME_FIRST_PUSHED + number - MT_R12;
	case DWARF_RIP:
		return FRAME_RETURN_ADDRESS;
	default:
		return FRAME_OTHER_REGISTER;
	}
}

/* Each take_*() moves past its part of an expression, if that comes next, and says whether it did. */
static bool take_operation(struct byte_reader *expression, u8 operation)
{
	if (!bytes_left(expression) || *expression->at != operation)
		return false;
	expression->at++;
	return true;
}

static bool take_register_plus(struct byte_reader *expression, u64 *number, u64 *offset)
{
	struct byte_reader rest = *expression;
	u8 operation = read_byte(&rest);

	if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
		*number = operation - DW_OP_breg0;
	else if (operation == DW_OP_bregx)
		*number = read_uleb128(&rest);
	else
		return false;
	*offset = read_sleb128(&rest);
	*expression = rest;
	return true;
}

static bool take_constant(struct byte_reader *expression, u64 *value)
{
	struct byte_reader rest = *expression;
	u8 operation = read_byte(&rest);

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		*value = operation - DW_OP_lit0;
	else if (operation == DW_OP_constu)
		*value = read_uleb128(&rest);
	else if (operation == DW_OP_consts)
		*value = read_sleb128(&rest);
	else if (operation == DW_OP_const1u)
		*value = read_byte(&rest);
	else if (operation == DW_OP_const2u)
		*value = read_little_endian(&rest, sizeof(u16));
	else
		return false;
	*expression = rest;
	return true;
}

/* A constant that is added to @sum, or taken from it. */
static bool take_term(struct byte_reader *expression, u64 *sum)
{
	struct byte_reader rest = *expression;
	u64 value;

	if (take_operation(expression, DW_OP_plus_uconst)) {
		*sum += read_uleb128(expression);
		return true;
	}
	if (!take_constant(&rest, &value))
		return false;
	if (take_operation(&rest, DW_OP_plus))
		*sum += value;
	else if (take_operation(&rest, DW_OP_minus))
		*sum -= value;
	else
		return false;
	*expression = rest;
	return true;
}

/* "+ 8 * register", with which OpenSSL's multiplications pass over an array on the stack. */
static bool take_index(struct byte_reader *expression, struct cfa *cfa)
{
	struct byte_reader rest = *expression;
	u64 number, offset, scale;

	if (!take_register_plus(&rest, &number, &offset) || number == MT_SP)
		return false;
	if (!take_constant(&rest, &scale) || scale != MT_WORD_BYTES)
		return false;
	if (!take_operation(&rest, DW_OP_mul) || !take_operation(&rest, DW_OP_plus))
		return false;
	cfa->index = number;
	cfa->offset += offset * scale;
	*expression = rest;
	return true;
}

/* Returns false for an expression of any other shape. */
static bool parse_cfa(struct byte_reader expression, struct cfa *cfa)
{
	if (!take_register_plus(&expression, &cfa->base, &cfa->offset))
		return false;
	take_index(&expression, cfa);
	while (take_term(&expression, &cfa->offset))
		continue;
	cfa->is_indirect = take_operation(&expression, DW_OP_deref);
	while (take_term(&expression, &cfa->added))
		continue;
	return !bytes_left(&expression);
}

static struct mt_rule offset_rule(enum mt_rule_kind kind, s64 offset)
{
	struct mt_rule rule = { .kind = kind, .offset = (s32)offset };

	return rule.offset == offset ? rule : unsupported;
}

static struct mt_rule formula_rule(const struct cfa *cfa)
{
	struct mt_formula formula = {
		.offset = (__s16)cfa->offset,
		.base = cfa->base,
		.index = cfa->index,
		.added_words = (__s8)((s64)cfa->added / MT_WORD_BYTES),
	};

	if (formula.base != cfa->base || formula.index != cfa->index ||
	    formula.offset != (s64)cfa->offset ||
	    formula.added_words * MT_WORD_BYTES != (s64)cfa->added)
		return unsupported;
	return (struct mt_rule){
		.kind = cfa->is_indirect ? MT_RULE_INDIRECT : MT_RULE_REGISTER,
		.formula = formula,
	};
}

/* The shapes that compilers write have kinds of their own, which are quicker to follow. */
static struct mt_rule rule_of_cfa(const struct cfa *cfa, struct register_rule bp)
{
	s64 offset = (s64)cfa->offset;

	if (cfa->index != MT_SP)
		return formula_rule(cfa);
	if (cfa->is_indirect) {
		if (cfa->base == MT_BP && !cfa->added && bp.kind == SAVED_AT_FRAME_POINTER)
			return offset_rule(MT_RULE_REALIGNED, offset);
		return formula_rule(cfa);
	}
	switch (cfa->base) {
	case MT_SP:
		return offset_rule(MT_RULE_SP, offset);
	case MT_BP:
		return offset_rule(MT_RULE_BP, offset);
	case MT_BX:
		return offset_rule(MT_RULE_BX, offset);
	default:
		return formula_rule(cfa);
	}
}

static bool is_plt_expression(struct byte_reader expression)
{
	return bytes_left(&expression) == PLT_EXPRESSION_BYTES &&
	       !memcmp(expression.at, plt_expression_start, sizeof(plt_expression_start));
}

/* The rule without its saved registers. */
static struct mt_rule cfa_rule_of(const struct cfi_row *row)
{
	struct cfa cfa = { .base = row->cfa_register, .index = MT_SP, .offset = row->cfa_offset };
	struct byte_reader expression = row->cfa_expression;

	if (expression.at && is_plt_expression(expression))
		return offset_rule(MT_RULE_PLT,
				   expression.at[sizeof(plt_expression_start)] - DW_OP_lit0);
	if (expression.at && !parse_cfa(expression, &cfa))
		return unsupported;
	return rule_of_cfa(&cfa, row->registers[FRAME_POINTER]);
}

struct register_rule register_rule_of(struct byte_reader expression)
{
	static const u8 at_rbp[] = { OP_RBP_PLUS, 0 };

	if (bytes_left(&expression) == sizeof(at_rbp) &&
	    !memcmp(expression.at, at_rbp, sizeof(at_rbp)))
		return (struct register_rule){ .kind = SAVED_AT_FRAME_POINTER };
	return (struct register_rule){ .kind = SAVED_ELSEWHERE };
}

/* In words from the CFA, as struct mt_rule counts. */
static __s8 slot_of(struct register_rule saved)
{
	__s8 slot = (__s8)(saved.offset / MT_WORD_BYTES);

	if (saved.kind == SAVED_IN_REGISTER || saved.kind == SAVED_NOWHERE)
		return 0;
	if (saved.kind == SAVED_AT_CFA && slot && slot * MT_WORD_BYTES == saved.offset)
		return slot;
	return MT_SLOT_UNKNOWN;
}

/* Returns false unless those of r12 to r15 that are saved follow each other in that order. */
static bool find_pushes(const __s8 *slots, bool r15_first, struct mt_pushes *pushes)
{
	int i, last_slot = 0, skipped = 0, mask = 0;

	for (i = 0; i < MT_NR_PUSHED_REGISTERS; i++) {
		int bit = r15_first ? MT_NR_PUSHED_REGISTERS - 1 - i : i;
		int slot = (int)slots[bit];

		if (!slot)
			continue;
		if (!last_slot)
			skipped = MT_SLOT_UNKNOWN - 1 - slot;
		else if (slot != last_slot - 1)
			return false;
		mask |= 1 << bit;
		last_slot = slot;
	}
	if (skipped < 0 || skipped > MT_MAX_SKIPPED_SLOTS)
		return false;
	*pushes = (struct mt_pushes){ mask, skipped, .r15_first = mask && r15_first };
	return true;
}

static struct mt_pushes pushes_of(const struct cfi_row *row)
{
	const struct mt_pushes unknown = { .mask = 0, .r15_first = true };
	__s8 slots[MT_NR_PUSHED_REGISTERS];
	struct mt_pushes pushes;
	int i;

	for (i = 0; i < MT_NR_PUSHED_REGISTERS; i++)
		slots[i] = slot_of(row->registers[FRAME_FIRST_PUSHED + i]);
	if (find_pushes(slots, true, &pushes) || find_pushes(slots, false, &pushes))
		return pushes;
	return unknown;
}

struct mt_rule walker_rule_of(const struct cfi_row *row)
{
	struct register_rule caller = row->registers[FRAME_RETURN_ADDRESS];
	bool returns_as_called = caller.kind == SAVED_AT_CFA && caller.offset == -MT_WORD_BYTES;
	struct mt_rule rule = cfa_rule_of(row);

	if (caller.kind == SAVED_NOWHERE)
		return (struct mt_rule){ .kind = MT_RULE_OUTERMOST };
	if (rule.kind == MT_RULE_UNSUPPORTED || !returns_as_called)
		return unsupported;
	if (rule.kind != MT_RULE_REALIGNED)
		rule.bp = slot_of(row->registers[FRAME_POINTER]);
	rule.bx = slot_of(row->registers[FRAME_BASE_POINTER]);
	rule.pushes = pushes_of(row);
	return rule;
}
