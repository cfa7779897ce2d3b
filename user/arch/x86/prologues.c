// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One linear sweep follows the distance from rsp to the CFA through pushes, pops,
 * additions and subtractions. A forward jump hands its rule on to its target.
 */
#include "arch/prologues.h"
#include "arch/x86/decoder.h"
#include "base/map.h"

#define SLOT_BYTES 8
/* At a function's entry and at its returns, the frame holds only the return address. */
#define EMPTY_FRAME_BYTES SLOT_BYTES
#define MAX_FRAME_BYTES (1 << 24)
/* struct mt_rule has a signed byte for the slot of a saved register. */
#define MAX_SAVE_OFFSET (INT8_MAX * SLOT_BYTES + SLOT_BYTES - 1)

/* The rule that holds before the instruction at an address. */
struct step {
	u64 address;
	struct mt_rule rule;
};

struct sweep {
	struct decoder decoder;
	u64 end;
	struct mt_rule rule; /* its kind is MT_RULE_GUESS where no path is known to lead */
	struct mt_rule table_rule; /* at the last jump through a table, whose targets are unknown */
	VEC(struct step) steps;
	struct map jumps; /* by target: the index of the step that jumps there, plus one */
};

static bool is_known(struct mt_rule rule)
{
	return rule.kind == MT_RULE_SP;
}

static bool is_register(const cs_x86_op *operand, x86_reg reg)
{
	return operand->type == X86_OP_REG && operand->reg == reg;
}

/* The field of @rule that says where this register is saved, or NULL if it has none. */
static __s8 *slot_field(struct mt_rule *rule, const cs_x86_op *operand)
{
	if (is_register(operand, X86_REG_RBP))
		return &rule->bp;
	if (is_register(operand, X86_REG_RBX))
		return &rule->bx;
	return NULL;
}

/* The slot that rsp points to, counted from the CFA. */
static int top_slot(const struct mt_rule *rule)
{
	return -rule->offset / SLOT_BYTES;
}

static void follow_push(struct mt_rule *rule, const cs_x86_op *operand)
{
	__s8 *slot = slot_field(rule, operand);

	rule->offset += SLOT_BYTES;
	if (slot && !*slot && rule->offset <= MAX_SAVE_OFFSET)
		*slot = (__s8)top_slot(rule);
}

static void follow_pop(struct mt_rule *rule, const cs_x86_op *operand)
{
	__s8 *slot = slot_field(rule, operand);

	if (slot && *slot == top_slot(rule))
		*slot = 0;
	rule->offset -= SLOT_BYTES;
}

/* From here on, each follow_*() returns false if the size of the frame can no longer be told. */
static bool follow_write_to_rsp(struct sweep *sweep)
{
	const cs_x86_op *amount = second_operand(&sweep->decoder);
	unsigned int id = sweep->decoder.instruction->id;

	if (id != X86_INS_ADD && id != X86_INS_SUB)
		return false;
	if (amount->type != X86_OP_IMM || llabs(amount->imm) > MAX_FRAME_BYTES)
		return false;
	if (id == X86_INS_SUB)
		sweep->rule.offset += (s32)amount->imm;
	else
		sweep->rule.offset -= (s32)amount->imm;
	return true;
}

static bool follow_stack_pointer(struct sweep *sweep)
{
	const cs_x86_op *operand = first_operand(&sweep->decoder);
	unsigned int id = sweep->decoder.instruction->id;

	if (id == X86_INS_LEAVE || id == X86_INS_PUSHFQ)
		return false;
	if (id == X86_INS_PUSH) {
		follow_push(&sweep->rule, operand);
	} else if (id == X86_INS_POP) {
		follow_pop(&sweep->rule, operand);
	} else if (is_register(operand, X86_REG_RSP)) {
		if (!follow_write_to_rsp(sweep))
			return false;
	}
	return sweep->rule.offset >= EMPTY_FRAME_BYTES && sweep->rule.offset < MAX_FRAME_BYTES;
}

static bool follow_jump(struct sweep *sweep)
{
	const cs_x86_op *operand = first_operand(&sweep->decoder);
	const struct step *earlier;
	u64 target;

	if (operand->type != X86_OP_IMM) {
		sweep->table_rule = sweep->rule;
		return true;
	}
	target = operand->imm;
	if (target >= sweep->end)
		return true;
	if (target >= sweep->decoder.address) {
		map_set(&sweep->jumps, target, sweep->steps.count);
		return true;
	}
	earlier = vec_floor(&sweep->steps, address, target);
	return !earlier || !is_known(earlier->rule) || earlier->rule.offset == sweep->rule.offset;
}

/* Join the path from the instruction before with that of a forward jump to this one. */
static bool follow_paths_in(struct sweep *sweep)
{
	const cs_insn *instruction = sweep->decoder.instruction;
	u64 number = map_get(&sweep->jumps, instruction->address);
	const struct step *jump = number ? &sweep->steps.at[number - 1] : NULL;

	if (is_known(sweep->rule))
		return !jump || jump->rule.offset == sweep->rule.offset;
	/* A nop after a jump or a return is padding, which never runs. */
	if (instruction->id != X86_INS_NOP)
		sweep->rule = jump ? jump->rule : sweep->table_rule;
	return true;
}

static bool follow_instruction(struct sweep *sweep)
{
	const cs_insn *instruction = sweep->decoder.instruction;
	bool returns = is_in_group(&sweep->decoder, CS_GRP_RET);
	bool agrees;

	if (!follow_paths_in(sweep))
		return false;
	vec_push(&sweep->steps, (struct step){ instruction->address, sweep->rule });
	if (!is_known(sweep->rule))
		return true;

	if (returns)
		agrees = sweep->rule.offset == EMPTY_FRAME_BYTES;
	else if (is_in_group(&sweep->decoder, CS_GRP_JUMP))
		agrees = follow_jump(sweep);
	else
		agrees = follow_stack_pointer(sweep);
	if (returns || instruction->id == X86_INS_JMP)
		sweep->rule = (struct mt_rule){ .kind = MT_RULE_GUESS };
	return agrees;
}

static bool follow_function(struct sweep *sweep)
{
	while (decode_next(&sweep->decoder))
		if (!follow_instruction(sweep))
			return false;
	return sweep->decoder.address == sweep->end;
}

void derive_rules(struct machine_code code, u64 end, rule_fn emit, void *context)
{
	struct sweep sweep = {
		.end = end,
		.rule = { .kind = MT_RULE_SP, .offset = EMPTY_FRAME_BYTES },
	};

	decoder_open(&sweep.decoder, code, end - code.address);
	if (follow_function(&sweep))
		vec_for_each(step, &sweep.steps)
			emit(context, step->address, step->rule);
	decoder_close(&sweep.decoder);
	vec_free(&sweep.steps);
	map_free(&sweep.jumps);
}
