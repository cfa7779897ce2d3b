// SPDX-License-Identifier: GPL-2.0-or-later
#include "symbols/cfi_program.h"

#include <dwarf.h>

#define MAX_REMEMBERED 16

/* Three instructions have their opcode in a byte's top two bits, and an operand in the rest. */
#define PRIMARY_OPCODE_MASK 0xc0
#define PRIMARY_OPERAND_MASK 0x3f

/* Finding a row's rule takes longer than running its instructions, so the two are kept together. */
struct state {
	struct cfi_row row;
	struct mt_rule rule;
	bool has_rule;
};

struct interpreter {
	const struct cfi_program *program;
	struct byte_reader code;
	struct state state;
	struct cfi_row initial; /* as the CIE left it, for DW_CFA_restore */
	struct state remembered[MAX_REMEMBERED];
	unsigned int nr_remembered;
	bool failed; /* it met an instruction that it cannot follow */
};

static struct cfi_row *row_to_change(struct interpreter *interpreter)
{
	interpreter->state.has_rule = false;
	return &interpreter->state.row;
}

static s64 read_factored(struct interpreter *interpreter)
{
	u64 value = read_uleb128(&interpreter->code);

	return (s64)(value * interpreter->program->data_factor);
}

static s64 read_signed_factored(struct interpreter *interpreter)
{
	u64 value = read_sleb128(&interpreter->code);

	return (s64)(value * interpreter->program->data_factor);
}

static void read_cfa_register(struct interpreter *interpreter)
{
	struct cfi_row *row = row_to_change(interpreter);

	row->cfa_register = read_uleb128(&interpreter->code);
	row->cfa_expression = (struct byte_reader){};
}

/* Most rows differ from the last only in this, as after each pop of an epilogue. */
static void set_cfa_offset(struct state *state, s64 offset)
{
	bool rule_has_offset = state->rule.kind == MT_RULE_SP && !state->row.cfa_expression.at;

	state->row.cfa_offset = offset;
	state->rule.offset = (s32)offset;
	if (!rule_has_offset || state->rule.offset != offset)
		state->has_rule = false;
}

/* Returns false if @opcode does not define the CFA. */
static bool run_cfa_instruction(struct interpreter *interpreter, u8 opcode)
{
	struct state *state = &interpreter->state;

	switch (opcode) {
	case DW_CFA_def_cfa:
		read_cfa_register(interpreter);
		set_cfa_offset(state, (s64)read_uleb128(&interpreter->code));
		return true;
	case DW_CFA_def_cfa_sf:
		read_cfa_register(interpreter);
		set_cfa_offset(state, read_signed_factored(interpreter));
		return true;
	case DW_CFA_def_cfa_register:
		read_cfa_register(interpreter);
		return true;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(state, (s64)read_uleb128(&interpreter->code));
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(state, read_signed_factored(interpreter));
		return true;
	case DW_CFA_def_cfa_expression:
		row_to_change(interpreter)->cfa_expression = read_block(&interpreter->code);
		return true;
	default:
		return false;
	}
}

/* Read the operands that follow the register's number, and set its rule. */
static void run_register_instruction(struct interpreter *interpreter, u8 opcode, u64 number)
{
	enum frame_register reg = frame_register_of(number);
	struct register_rule rule = { .kind = SAVED_ELSEWHERE };
	struct byte_reader expression;

	switch (opcode) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		rule.kind = SAVED_AT_CFA;
		rule.offset = read_factored(interpreter);
		break;
	case DW_CFA_offset_extended_sf:
		rule.kind = SAVED_AT_CFA;
		rule.offset = read_signed_factored(interpreter);
		break;
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		rule = interpreter->initial.registers[reg];
		break;
	case DW_CFA_undefined:
		rule.kind = SAVED_NOWHERE;
		break;
	case DW_CFA_same_value:
		rule.kind = SAVED_IN_REGISTER;
		break;
	case DW_CFA_expression:
		expression = read_block(&interpreter->code);
		rule = register_rule_of(expression);
		break;
	case DW_CFA_val_expression:
		read_block(&interpreter->code);
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		read_uleb128(&interpreter->code);
		break;
	default:
		interpreter->failed = true;
	}
	row_to_change(interpreter)->registers[reg] = rule;
}

static void remember_row(struct interpreter *interpreter)
{
	if (interpreter->nr_remembered == MAX_REMEMBERED) {
		interpreter->failed = true;
		return;
	}
	interpreter->remembered[interpreter->nr_remembered] = interpreter->state;
	interpreter->nr_remembered++;
}

static void restore_row(struct interpreter *interpreter)
{
	if (!interpreter->nr_remembered) {
		interpreter->failed = true;
		return;
	}
	interpreter->nr_remembered--;
	interpreter->state = interpreter->remembered[interpreter->nr_remembered];
}

/* These two return how far the instruction advances the address, in units of the code factor. */
static u64 run_extended_instruction(struct interpreter *interpreter, u8 opcode)
{
	struct byte_reader *code = &interpreter->code;
	u64 number;

	switch (opcode) {
	case DW_CFA_advance_loc1:
		return read_byte(code);
	case DW_CFA_advance_loc2:
		return read_little_endian(code, sizeof(u16));
	case DW_CFA_advance_loc4:
		return read_little_endian(code, sizeof(u32));
	case DW_CFA_remember_state:
		remember_row(interpreter);
		break;
	case DW_CFA_restore_state:
		restore_row(interpreter);
		break;
	case DW_CFA_GNU_args_size:
		read_uleb128(code);
		break;
	case DW_CFA_nop:
		break;
	default:
		if (is_ignored_cfi_opcode(opcode) || run_cfa_instruction(interpreter, opcode))
			break;
		number = read_uleb128(code);
		run_register_instruction(interpreter, opcode, number);
	}
	return 0;
}

static u64 run_instruction(struct interpreter *interpreter)
{
	u8 byte = read_byte(&interpreter->code);
	u8 primary = byte & PRIMARY_OPCODE_MASK;
	u8 operand = byte & PRIMARY_OPERAND_MASK;

	if (primary == DW_CFA_extended)
		return run_extended_instruction(interpreter, byte);
	if (primary == DW_CFA_advance_loc)
		return operand;
	run_register_instruction(interpreter, primary, operand);
	return 0;
}

static struct mt_rule current_rule(struct interpreter *interpreter)
{
	struct state *state = &interpreter->state;

	if (interpreter->failed)
		return (struct mt_rule){ .kind = MT_RULE_UNSUPPORTED };
	if (!state->has_rule)
		state->rule = walker_rule_of(&state->row);
	state->has_rule = true;
	return state->rule;
}

/* The fields are set one by one, since the remembered rows are large and need no clearing. */
static void run_initial_instructions(struct interpreter *interpreter,
				     const struct cfi_program *program)
{
	static const struct state blank = { .row.cfa_register = NO_CFA_REGISTER };

	interpreter->program = program;
	interpreter->code = program->initial;
	interpreter->state = blank;
	interpreter->initial = blank.row;
	interpreter->nr_remembered = 0;
	interpreter->failed = false;
	while (interpreter->code.at < interpreter->code.end)
		run_instruction(interpreter);
	interpreter->initial = interpreter->state.row;
}

void cfi_run(const struct cfi_program *program, rule_fn emit, void *context)
{
	struct interpreter interpreter;
	u64 address = program->start;

	run_initial_instructions(&interpreter, program);
	interpreter.code = program->instructions;
	while (interpreter.code.at < interpreter.code.end && !interpreter.failed) {
		u64 units = run_instruction(&interpreter);
		u64 advance = units * program->code_factor;

		if (advance >= program->end - address)
			break;
		if (advance)
			emit(context, address, current_rule(&interpreter));
		address += advance;
	}
	emit(context, address, current_rule(&interpreter));
}
