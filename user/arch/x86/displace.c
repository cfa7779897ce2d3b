// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/displace.h"
#include "arch/x86/decoder.h"

struct copy {
	struct mt_displaced *displaced;
	u64 address; /* of the function */
	bool has_failed;
};

static void put_bytes(struct copy *copy, const u8 *bytes, size_t size)
{
	struct mt_displaced *displaced = copy->displaced;

	if (displaced->code_bytes + size > sizeof(displaced->code)) {
		copy->has_failed = true;
		return;
	}
	memcpy(displaced->code + displaced->code_bytes, bytes, size);
	displaced->code_bytes += size;
}

/* A distance counts from its instruction's end, which is @bytes_after further on. */
static void put_distance(struct copy *copy, u64 target, size_t bytes_after)
{
	struct mt_displaced *displaced = copy->displaced;
	s32 distance =
		(s32)(target - copy->address - displaced->code_bytes - sizeof(s32) - bytes_after);

	if (displaced->nr_fixups == MT_MAX_FIXUPS)
		copy->has_failed = true;
	else
		displaced->fixups[displaced->nr_fixups++] = displaced->code_bytes;
	put_bytes(copy, (const u8 *)&distance, sizeof(distance));
}

static void put_jump(struct copy *copy, u64 target)
{
	put_bytes(copy, (const u8[]){ OP_JMP_NEAR }, 1);
	put_distance(copy, target, 0);
}

static void put_branch(struct copy *copy, const struct decoder *decoder)
{
	const u8 *opcode = decoder->instruction->bytes;
	u8 jcc = *opcode == OP_TWO_BYTE ? opcode[1] : *opcode - OP_JCC_SHORT + OP_JCC_NEAR;
	u64 target = first_operand(decoder)->imm;

	if (decoder->instruction->id == X86_INS_JMP) {
		put_jump(copy, target);
	} else if ((jcc & ~CONDITION_MASK) == OP_JCC_NEAR) {
		put_bytes(copy, (const u8[]){ OP_TWO_BYTE, jcc }, 2);
		put_distance(copy, target, 0);
	} else {
		copy->has_failed = true;
	}
}

static const cs_x86_op *relative_operand(const cs_x86 *detail)
{
	const cs_x86_op *operand;

	for (operand = detail->operands; operand < detail->operands + detail->op_count; operand++)
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			return operand;
	return NULL;
}

static void put_plain(struct copy *copy, const struct decoder *decoder)
{
	const cs_insn *instruction = decoder->instruction;
	const cs_x86_op *operand = relative_operand(&instruction->detail->x86);
	size_t before = instruction->detail->x86.encoding.disp_offset;
	size_t rest = before + sizeof(s32);

	if (!operand) {
		put_bytes(copy, instruction->bytes, instruction->size);
		return;
	}
	if (!before || rest > instruction->size) {
		copy->has_failed = true;
		return;
	}
	put_bytes(copy, instruction->bytes, before);
	put_distance(copy, decoder->address + operand->mem.disp, instruction->size - rest);
	put_bytes(copy, instruction->bytes + rest, instruction->size - rest);
}

/* It becomes a push and a jump, so that the callee returns to where unwinders know their way. */
static void put_call(struct copy *copy, const struct decoder *decoder)
{
	/* push %rax; lea ...(%rip),%rax; xchg %rax,(%rsp) */
	static const u8 push_and_lea[] = { 0x50, 0x48, 0x8d, 0x05 };
	static const u8 exchange[] = { 0x48, 0x87, 0x04, 0x24 };
	static const u8 jump_through_slot[] = { 0xff, 0x25 };
	const cs_x86_op *slot = relative_operand(&decoder->instruction->detail->x86);

	put_bytes(copy, push_and_lea, sizeof(push_and_lea));
	put_distance(copy, decoder->address, 0);
	put_bytes(copy, exchange, sizeof(exchange));
	if (first_operand(decoder)->type == X86_OP_IMM) {
		put_jump(copy, first_operand(decoder)->imm);
	} else if (slot) {
		put_bytes(copy, jump_through_slot, sizeof(jump_through_slot));
		put_distance(copy, decoder->address + slot->mem.disp, 0);
	} else {
		copy->has_failed = true;
	}
}

static void put_instruction(struct copy *copy, const struct decoder *decoder)
{
	bool branches = is_in_group(decoder, CS_GRP_JUMP) ||
			is_in_group(decoder, CS_GRP_BRANCH_RELATIVE);

	copy->displaced->moved_to[decoder->instruction->address - copy->address] =
		copy->displaced->code_bytes;
	/* A thread that waits in a system call may go back to its instruction. */
	if (is_in_group(decoder, CS_GRP_INT))
		copy->has_failed = true;
	else if (is_in_group(decoder, CS_GRP_CALL))
		put_call(copy, decoder);
	else if (branches && first_operand(decoder)->type == X86_OP_IMM)
		put_branch(copy, decoder);
	else
		put_plain(copy, decoder);
}

static bool is_padding(const struct decoder *decoder)
{
	return decoder->instruction->id == X86_INS_NOP || decoder->instruction->id == X86_INS_INT3;
}

/* A function that is shorter than the jump can do with the padding after it. */
bool displace_entry(struct machine_code code, struct mt_displaced *displaced)
{
	struct copy copy = { .displaced = displaced, .address = code.address };
	struct decoder decoder;
	bool has_left = false;

	*displaced = (struct mt_displaced){};
	decoder_open(&decoder, code, sizeof(displaced->original));
	while (decoder.address < code.address + MT_JUMP_BYTES && !copy.has_failed) {
		if (!decode_next(&decoder) || (has_left && !is_padding(&decoder)))
			copy.has_failed = true;
		else if (!has_left)
			put_instruction(&copy, &decoder);
		if (!copy.has_failed)
			has_left |= decoder.instruction->id == X86_INS_JMP ||
				    is_in_group(&decoder, CS_GRP_RET);
	}
	if (!has_left)
		put_jump(&copy, decoder.address);
	displaced->original_bytes = decoder.address - code.address;
	decoder_close(&decoder);
	if (!copy.has_failed)
		memcpy(displaced->original, code.bytes, displaced->original_bytes);
	return !copy.has_failed;
}

size_t landing_pad_bytes(struct machine_code code)
{
	static const u8 endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

	if (code.size < sizeof(endbr64) || memcmp(code.bytes, endbr64, sizeof(endbr64)) != 0)
		return 0;
	return sizeof(endbr64);
}
