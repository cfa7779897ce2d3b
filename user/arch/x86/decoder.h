/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stepping through a binary's instructions with Capstone. */
#ifndef ARCH_X86_DECODER_H
#define ARCH_X86_DECODER_H

#include "symbols/binary.h"

#include <capstone/capstone.h>

struct decoder {
	csh handle;
	cs_insn *instruction;
	const u8 *code;
	size_t size;
	uint64_t address;
};

static inline void decoder_open(struct decoder *decoder, const struct binary *binary, u64 address,
				u64 size)
{
	struct mt_text code = binary_code(binary, address);

	*decoder = (struct decoder){ .code = code.data,
				     .size = min(code.size, size),
				     .address = address };
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) != CS_ERR_OK)
		must(NULL);
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->instruction = must(cs_malloc(decoder->handle));
}

static inline void decoder_close(struct decoder *decoder)
{
	cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
}

static inline bool decode(struct decoder *decoder)
{
	return decoder->size && cs_disasm_iter(decoder->handle, &decoder->code, &decoder->size,
					       &decoder->address, decoder->instruction);
}

static inline bool is_in(const struct decoder *decoder, cs_group_type group)
{
	return cs_insn_group(decoder->handle, decoder->instruction, group);
}

static inline const cs_x86_op *first_operand(const struct decoder *decoder)
{
	return &decoder->instruction->detail->x86.operands[0];
}

#endif
