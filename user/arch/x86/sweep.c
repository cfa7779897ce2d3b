// SPDX-License-Identifier: GPL-2.0-or-later
/* What pushes, pops, additions and subtractions do to a frame. */
#include "arch/sweep.h"
#include "arch/x86/decoder.h"

#define SLOT_BYTES 8
/* struct mt_rule has a signed byte for the slot of a saved register. */
#define MAX_SAVE_OFFSET (INT8_MAX * SLOT_BYTES + SLOT_BYTES - 1)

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
	int popped = top_slot(rule);
	__s8 *slot = slot_field(rule, operand);

	if (slot && *slot == popped)
		*slot = 0;
	rule->offset -= SLOT_BYTES;
}

static bool follow_write_to_rsp(struct mt_rule *rule, const struct decoder *decoder)
{
	const cs_x86_op *amount = second_operand(decoder);
	unsigned int id = decoder->instruction->id;

	if (id != X86_INS_ADD && id != X86_INS_SUB)
		return false;
	if (amount->type != X86_OP_IMM || llabs(amount->imm) > MAX_FRAME_BYTES)
		return false;
	if (id == X86_INS_SUB)
		rule->offset += (s32)amount->imm;
	else
		rule->offset -= (s32)amount->imm;
	return true;
}

bool follow_frame(struct mt_rule *rule, const void *instruction)
{
	const struct decoder *decoder = instruction;
	const cs_x86_op *operand = first_operand(decoder);
	unsigned int id = decoder->instruction->id;

	if (id == X86_INS_LEAVE || id == X86_INS_PUSHFQ)
		return false;
	if (id == X86_INS_PUSH)
		follow_push(rule, operand);
	else if (id == X86_INS_POP)
		follow_pop(rule, operand);
	else if (is_register(operand, X86_REG_RSP))
		return follow_write_to_rsp(rule, decoder);
	return true;
}

static struct flow flow_of(const struct decoder *decoder)
{
	const cs_x86_op *operand = first_operand(decoder);
	unsigned int id = decoder->instruction->id;
	bool returns = is_in_group(decoder, CS_GRP_RET);

	return (struct flow){
		.address = decoder->instruction->address,
		.next = decoder->address,
		.is_padding = id == X86_INS_NOP,
		.returns = returns,
		.jumps = is_in_group(decoder, CS_GRP_JUMP),
		.ends_path = returns || id == X86_INS_JMP,
		.target = operand->type == X86_OP_IMM ? operand->imm : 0,
	};
}

bool sweep_code(struct sweep *sweep, struct machine_code code)
{
	struct decoder decoder;
	bool agrees = true;

	decoder_open(&decoder, code, code.size);
	while (agrees && decode_next(&decoder)) {
		struct flow flow = flow_of(&decoder);

		agrees = sweep_instruction(sweep, &flow, &decoder);
	}
	decoder_close(&decoder);
	return agrees && !decoder.size;
}
