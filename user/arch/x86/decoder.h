/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stepping through x86-64 instructions with Capstone. */
#ifndef ARCH_X86_DECODER_H
#define ARCH_X86_DECODER_H

#include "arch/machine.h"

#include <capstone/capstone.h>

enum opcode {
	OP_TWO_BYTE = 0x0f,
	OP_REX_B = 0x41, /* a prefix that selects r8 to r15 */
	OP_PUSH = 0x50, /* plus a register */
	OP_JCC_SHORT = 0x70, /* plus a condition */
	OP_JCC_NEAR = 0x80, /* after OP_TWO_BYTE, and plus a condition */
	OP_NOP = 0x90,
	OP_CALL_NEAR = 0xe8,
	OP_JMP_NEAR = 0xe9,
	OP_JMP_SHORT = 0xeb,
	OP_GROUP_5 = 0xff, /* the next byte says which instruction it is */
};

#define REGISTER_MASK 0x07
#define CONDITION_MASK 0x0f
#define GROUP_MASK 0x38
#define GROUP_5_CALL 0x10

/* An opcode and a 32-bit displacement. */
#define JMP_NEAR_BYTES 5
#define JCC_NEAR_BYTES 6

struct decoder {
	csh handle;
	cs_insn *instruction; /* the last that was decoded */
	/* What follows it. */
	const u8 *bytes;
	size_t size;
	uint64_t address;
};

static inline void decoder_open(struct decoder *decoder, struct machine_code code, u64 max_size)
{
	*decoder = (struct decoder){
		.bytes = code.bytes,
		.size = min(code.size, max_size),
		.address = code.address,
	};
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
		out_of_memory();
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->instruction = must(cs_malloc(decoder->handle));
}

static inline void decoder_close(struct decoder *decoder)
{
	cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
}

/* Returns false at the end, and at bytes that Capstone does not know. */
static inline bool decode_next(struct decoder *decoder)
{
	if (!decoder->size)
		return false;
	return cs_disasm_iter(decoder->handle, &decoder->bytes, &decoder->size, &decoder->address,
			      decoder->instruction);
}

static inline bool is_in_group(const struct decoder *decoder, cs_group_type group)
{
	return cs_insn_group(decoder->handle, decoder->instruction, group);
}

/* Operands are in Intel's order: the destination comes first. */
static inline const cs_x86_op *first_operand(const struct decoder *decoder)
{
	return &decoder->instruction->detail->x86.operands[0];
}

static inline const cs_x86_op *second_operand(const struct decoder *decoder)
{
	return &decoder->instruction->detail->x86.operands[1];
}

#endif
