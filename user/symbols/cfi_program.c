// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/cfi_program.h"

#include <dwarf.h>

enum { REGISTER_BX = 3, REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_RETURN = 16 };

#define MAX_REMEMBERED 16
#define PRIMARY_MASK 0xc0

struct place {
	enum { UNCHANGED, UNDEFINED, AT_CFA, AT_BP, ELSEWHERE } kind;
	s64 offset;
};

enum { PLACE_BX, PLACE_BP, PLACE_RETURN, PLACE_IGNORED, NR_PLACES };

struct state {
	enum mt_rule_kind cfa_kind;
	s64 cfa_offset;
	struct place places[NR_PLACES];
};

struct machine {
	const struct cfi_program *program;
	struct cfi_bytes code;
	struct state state, initial, remembered[MAX_REMEMBERED];
	unsigned int depth;
	bool lost; /* it met something that it cannot follow */
};

u64 cfi_fixed(struct cfi_bytes *bytes, size_t size)
{
	u64 value = 0;
	size_t i;

	for (i = 0; i < size && bytes->at < bytes->end; i++)
		value |= (u64)*bytes->at++ << 8 * i;
	return value;
}

static u64 read_leb128(struct cfi_bytes *bytes, bool is_signed)
{
	unsigned int shift = 0;
	u64 byte, value = 0;

	do {
		byte = cfi_fixed(bytes, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | ~0ULL << shift : value;
}

u64 cfi_unsigned(struct cfi_bytes *bytes)
{
	return read_leb128(bytes, false);
}

s64 cfi_signed(struct cfi_bytes *bytes)
{
	return (s64)read_leb128(bytes, true);
}

static struct cfi_bytes read_block(struct cfi_bytes *bytes)
{
	u64 size = cfi_unsigned(bytes);
	struct cfi_bytes block = { bytes->at, bytes->at + min(size, bytes->end - bytes->at) };

	bytes->at = block.end;
	return block;
}

static unsigned int place_index(u64 reg)
{
	if (reg == REGISTER_RETURN)
		return PLACE_RETURN;
	return reg == REGISTER_BP ? PLACE_BP : reg == REGISTER_BX ? PLACE_BX : PLACE_IGNORED;
}

static enum mt_rule_kind cfa_kind(u64 reg)
{
	if (reg == REGISTER_SP)
		return MT_RULE_SP;
	return reg == REGISTER_BP ? MT_RULE_BP :
	       reg == REGISTER_BX ? MT_RULE_BX :
				    MT_RULE_UNSUPPORTED;
}

/* Compilers and linkers write two expressions: for a realigned stack, and for the PLT. */
static void set_cfa_expression(struct state *state, struct cfi_bytes code)
{
	static const u8 plt[] = { DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };

	state->cfa_kind = MT_RULE_UNSUPPORTED;
	if (code.end - code.at == 11 && !memcmp(code.at, plt, sizeof(plt))) {
		state->cfa_kind = MT_RULE_PLT;
		state->cfa_offset = code.at[sizeof(plt)] - DW_OP_lit0;
	} else if (cfi_fixed(&code, 1) == DW_OP_breg6) {
		state->cfa_offset = cfi_signed(&code);
		if (cfi_fixed(&code, 1) == DW_OP_deref && code.at == code.end)
			state->cfa_kind = MT_RULE_REALIGNED;
	}
}

static struct place expression_place(struct cfi_bytes code)
{
	bool at_bp = code.end - code.at == 2 && code.at[0] == DW_OP_breg6 && !code.at[1];

	return (struct place){ at_bp ? AT_BP : ELSEWHERE, 0 };
}

static s64 factored(const struct machine *machine, u64 value)
{
	return (s64)(value * machine->program->data_factor);
}

/* Returns false for other instructions. */
static bool run_cfa_instruction(struct machine *machine, u8 op)
{
	struct cfi_bytes *code = &machine->code;
	struct state *state = &machine->state;

	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_register)
		state->cfa_kind = cfa_kind(cfi_unsigned(code));
	if (op == DW_CFA_def_cfa || op == DW_CFA_def_cfa_offset)
		state->cfa_offset = (s64)cfi_unsigned(code);
	else if (op == DW_CFA_def_cfa_sf || op == DW_CFA_def_cfa_offset_sf)
		state->cfa_offset = factored(machine, cfi_signed(code));
	else if (op == DW_CFA_def_cfa_expression)
		set_cfa_expression(state, read_block(code));
	else
		return op == DW_CFA_def_cfa_register;
	return true;
}

static struct place read_place(struct machine *machine, u8 op, unsigned int index)
{
	struct cfi_bytes *code = &machine->code;

	switch (op) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		return (struct place){ AT_CFA, factored(machine, cfi_unsigned(code)) };
	case DW_CFA_offset_extended_sf:
		return (struct place){ AT_CFA, factored(machine, cfi_signed(code)) };
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		return machine->initial.places[index];
	case DW_CFA_undefined:
		return (struct place){ UNDEFINED, 0 };
	case DW_CFA_same_value:
		return (struct place){ UNCHANGED, 0 };
	case DW_CFA_expression:
		return expression_place(read_block(code));
	case DW_CFA_val_expression:
		read_block(code);
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cfi_unsigned(code);
		break;
	default:
		machine->lost = true;
	}
	return (struct place){ ELSEWHERE, 0 };
}

static void run_state_instruction(struct machine *machine, bool remember)
{
	if (machine->depth == (remember ? MAX_REMEMBERED : 0))
		machine->lost = true;
	else if (remember)
		machine->remembered[machine->depth++] = machine->state;
	else
		machine->state = machine->remembered[--machine->depth];
}

/* Returns how far it advances the address. */
static u64 run_instruction(struct machine *machine)
{
	u8 op = *machine->code.at++, primary = op & PRIMARY_MASK;
	unsigned int index;

	if (primary == DW_CFA_advance_loc)
		return op & ~PRIMARY_MASK;
	if (op >= DW_CFA_advance_loc1 && op <= DW_CFA_advance_loc4)
		return cfi_fixed(&machine->code, 1 << (op - DW_CFA_advance_loc1));
	if (op == DW_CFA_remember_state || op == DW_CFA_restore_state) {
		run_state_instruction(machine, op == DW_CFA_remember_state);
	} else if (op == DW_CFA_GNU_args_size) {
		cfi_unsigned(&machine->code);
	} else if (op != DW_CFA_nop && !run_cfa_instruction(machine, op)) {
		index = place_index(primary ? op & ~PRIMARY_MASK : cfi_unsigned(&machine->code));
		machine->state.places[index] = read_place(machine, primary ?: op, index);
	}
	return 0;
}

/* Returns false if a row cannot say where the register is. */
static bool place_in_words(struct place place, __s8 *words)
{
	if (place.kind != AT_CFA)
		return place.kind == UNCHANGED || place.kind == UNDEFINED;
	*words = (__s8)(place.offset / 8);
	return *words && *words * 8LL == place.offset;
}

static struct mt_rule current_rule(const struct machine *machine)
{
	const struct mt_rule unsupported = { .kind = MT_RULE_UNSUPPORTED };
	const struct state *state = &machine->state;
	struct mt_rule rule = { .kind = state->cfa_kind, .offset = (s32)state->cfa_offset };
	struct place caller = state->places[PLACE_RETURN];

	if (caller.kind == UNDEFINED && !machine->lost)
		return (struct mt_rule){ .kind = MT_RULE_OUTERMOST };
	if (machine->lost || rule.kind == MT_RULE_UNSUPPORTED || rule.offset != state->cfa_offset ||
	    caller.kind != AT_CFA || caller.offset != -8)
		return unsupported;
	/* Only the loader's trampoline needs bx, and a wrong one ends the walk there. */
	if (!place_in_words(state->places[PLACE_BX], &rule.bx))
		rule.bx = 0;
	if (rule.kind == MT_RULE_REALIGNED)
		return state->places[PLACE_BP].kind == AT_BP ? rule : unsupported;
	return place_in_words(state->places[PLACE_BP], &rule.bp) ? rule : unsupported;
}

void cfi_run(const struct cfi_program *program, cfi_row_fn emit, void *context)
{
	struct machine machine;
	u64 advance, address = program->start;

	/* The remembered states are large, and need no clearing. */
	machine.program = program;
	machine.code = program->initial;
	machine.state = machine.initial = (struct state){ .cfa_kind = MT_RULE_UNSUPPORTED };
	machine.depth = 0;
	machine.lost = false;
	while (machine.code.at < machine.code.end)
		run_instruction(&machine);
	machine.initial = machine.state;

	machine.code = program->instructions;
	while (machine.code.at < machine.code.end && !machine.lost) {
		advance = run_instruction(&machine) * program->code_factor;
		if (advance >= program->end - address)
			break;
		if (advance)
			emit(context, address, current_rule(&machine));
		address += advance;
	}
	emit(context, address, current_rule(&machine));
}
