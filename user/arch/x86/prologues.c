// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/prologues.h"
#include "arch/x86/decoder.h"
#include "base/map.h"

#define MAX_FRAME_BYTES (1 << 24)

struct step {
	u64 address;
	struct mt_rule rule;
};

struct sweep {
	struct decoder decoder;
	u64 end;
	struct mt_rule rule; /* its kind is MT_RULE_GUESS where no path is known to lead */
	struct mt_rule body; /* at the last jump through a table, whose targets are not known */
	VEC(struct step) steps;
	struct map targets; /* the step that jumps to each address, plus one */
};

static bool is_register(const cs_x86_op *operand, x86_reg reg)
{
	return operand->type == X86_OP_REG && operand->reg == reg;
}

static void follow_push(struct mt_rule *rule, const cs_x86_op *operand, bool pushes)
{
	__s8 *saved = is_register(operand, X86_REG_RBP) ? &rule->bp :
		      is_register(operand, X86_REG_RBX) ? &rule->bx :
							  NULL;

	rule->offset += pushes ? 8 : 0;
	if (saved && pushes && !*saved && rule->offset < 1024)
		*saved = (__s8)(-rule->offset / 8);
	else if (saved && !pushes && *saved == -rule->offset / 8)
		*saved = 0;
	rule->offset -= pushes ? 0 : 8;
}

/* These return false if the frame can no longer be told. */
static bool follow_stack_pointer(struct sweep *sweep)
{
	const cs_x86_op *operands = first_operand(&sweep->decoder);
	unsigned int id = sweep->decoder.instruction->id;

	if (id == X86_INS_PUSH || id == X86_INS_POP) {
		follow_push(&sweep->rule, operands, id == X86_INS_PUSH);
	} else if (is_register(operands, X86_REG_RSP)) {
		if ((id != X86_INS_ADD && id != X86_INS_SUB) || operands[1].type != X86_OP_IMM ||
		    llabs(operands[1].imm) > MAX_FRAME_BYTES)
			return false;
		sweep->rule.offset += (s32)(id == X86_INS_SUB ? operands[1].imm : -operands[1].imm);
	}
	return id != X86_INS_LEAVE && id != X86_INS_PUSHFQ && sweep->rule.offset >= 8 &&
	       sweep->rule.offset < MAX_FRAME_BYTES;
}

static bool follow_jump(struct sweep *sweep)
{
	const cs_x86_op *operand = first_operand(&sweep->decoder);
	u64 target = operand->imm;
	const struct step *earlier = vec_floor(&sweep->steps, address, target);

	if (operand->type != X86_OP_IMM)
		sweep->body = sweep->rule;
	else if (target >= sweep->decoder.address && target < sweep->end)
		map_set(&sweep->targets, target, sweep->steps.count);
	else if (target < sweep->end && earlier && earlier->rule.kind == MT_RULE_SP)
		return earlier->rule.offset == sweep->rule.offset;
	return true;
}

static bool follow(struct sweep *sweep)
{
	const cs_insn *instruction = sweep->decoder.instruction;
	u64 jump = map_get(&sweep->targets, instruction->address);
	bool agrees = true, was_known = sweep->rule.kind == MT_RULE_SP;

	if (jump && was_known && sweep->steps.at[jump - 1].rule.offset != sweep->rule.offset)
		return false;
	if (!was_known && instruction->id != X86_INS_NOP)
		sweep->rule = jump ? sweep->steps.at[jump - 1].rule : sweep->body;
	vec_push(&sweep->steps, (struct step){ instruction->address, sweep->rule });
	if (sweep->rule.kind != MT_RULE_SP)
		return true;

	if (is_in(&sweep->decoder, CS_GRP_RET))
		agrees = sweep->rule.offset == 8;
	else if (is_in(&sweep->decoder, CS_GRP_JUMP))
		agrees = follow_jump(sweep);
	else
		agrees = follow_stack_pointer(sweep);
	if (instruction->id == X86_INS_JMP || is_in(&sweep->decoder, CS_GRP_RET))
		sweep->rule = (struct mt_rule){};
	return agrees;
}

void derive_rules(const struct binary *binary, u64 start, u64 end,
		  void (*add)(void *context, u64 address, struct mt_rule rule), void *context)
{
	struct sweep sweep = { .end = end, .rule = { 8, MT_RULE_SP } };
	bool agrees = true;

	decoder_open(&sweep.decoder, binary, start, end - start);
	while (agrees && decode(&sweep.decoder))
		agrees = follow(&sweep);
	if (agrees && sweep.decoder.address == end)
		vec_for_each(step, &sweep.steps)
			add(context, step->address, step->rule);
	decoder_close(&sweep.decoder);
	vec_free(&sweep.steps);
	map_free(&sweep.targets);
}
