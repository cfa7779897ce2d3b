// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/disassembly.h"
#include "arch/x86/decoder.h"

#define MAX_SKIPPED 6

/* The function that a "jmp *slot(%rip)" or such a call goes to. */
static const char *import_of(const struct binary *binary, const struct decoder *decoder)
{
	const cs_x86_op *operand = first_operand(decoder);

	if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
		return NULL;
	return binary_import_at(binary, decoder->address + operand->mem.disp);
}

/* If @address is a PLT entry, whose. */
static const char *stub_import(const struct binary *binary, u64 address)
{
	const char *import = NULL;
	struct decoder decoder;

	decoder_open(&decoder, binary, address, 16);
	if (decode(&decoder) && (decoder.instruction->id != X86_INS_ENDBR64 || decode(&decoder)) &&
	    decoder.instruction->id == X86_INS_JMP)
		import = import_of(binary, &decoder);
	decoder_close(&decoder);
	return import;
}

static void note_transfer(const struct binary *binary, const struct decoder *decoder,
			  struct extent extent, struct function_summary *summary)
{
	struct transfer transfer = { .is_call = is_in(decoder, CS_GRP_CALL) };
	u64 target = first_operand(decoder)->imm;

	if (first_operand(decoder)->type != X86_OP_IMM) {
		transfer.import = import_of(binary, decoder);
	} else if (!transfer.is_call && target >= extent.start && target < extent.end) {
		if (target > extent.start)
			summary->first_inner_target = min(summary->first_inner_target, target);
		return;
	} else {
		transfer.import = stub_import(binary, target);
		transfer.address = transfer.import ? 0 : target;
	}
	if (transfer.import || transfer.address)
		vec_push(&summary->transfers, transfer);
	else if (transfer.is_call)
		summary->has_computed_call = true;
	else
		summary->has_computed_jump = true;
}

static bool changes_only_flags(const struct decoder *decoder)
{
	unsigned int id = decoder->instruction->id;

	return id == X86_INS_ENDBR64 || id == X86_INS_NOP || id == X86_INS_TEST ||
	       id == X86_INS_CMP;
}

static bool writes_one_of(const struct decoder *decoder, const x86_reg *registers)
{
	static const unsigned int plain[] = { X86_INS_MOV, X86_INS_MOVABS, X86_INS_MOVZX,
					      X86_INS_LEA, X86_INS_XOR,	   X86_INS_AND };
	const cs_x86_op *target = first_operand(decoder);
	size_t i;

	for (i = 0; i < ARRAY_SIZE(plain) && plain[i] != decoder->instruction->id; i++)
		;
	if (i == ARRAY_SIZE(plain) || target->type != X86_OP_REG)
		return false;
	while (*registers && *registers != target->reg)
		registers++;
	return *registers;
}

static bool keeps_arguments(const struct decoder *decoder)
{
	static const x86_reg scratch[] = {
		X86_REG_RAX, X86_REG_EAX, X86_REG_R10, X86_REG_R10D, X86_REG_R11, X86_REG_R11D, 0
	};

	return changes_only_flags(decoder) || writes_one_of(decoder, scratch);
}

static bool keeps_first_argument(const struct decoder *decoder)
{
	static const x86_reg others[] = { X86_REG_RSI, X86_REG_ESI, X86_REG_RDX, X86_REG_EDX, 0 };

	return keeps_arguments(decoder) || writes_one_of(decoder, others);
}

static struct extent extent_at(struct binary *binary, const struct unwind_table *table, u64 address)
{
	const struct extent *extent = vec_floor(&table->functions, start, address);
	const struct symbol *symbol;

	if (extent && address < extent->end)
		return *extent;
	symbol = binary_symbol_at(binary, address);
	return symbol ? (struct extent){ symbol->address, symbol->address + symbol->size } :
			(struct extent){};
}

/* Compilers put no data among x86-64 instructions, so one pass from the start is in step. */
void summarize_function(struct binary *binary, const struct unwind_table *table, u64 address,
			struct function_summary *summary)
{
	struct extent extent = extent_at(binary, table, address);
	struct decoder decoder;

	*summary = (struct function_summary){ .start = extent.start,
					      .first_inner_target = UINT64_MAX };
	decoder_open(&decoder, binary, extent.start, extent.end - extent.start);
	while (decode(&decoder)) {
		if (is_in(&decoder, CS_GRP_RET))
			vec_push(&summary->returns, decoder.instruction->address);
		else if (is_in(&decoder, CS_GRP_JUMP) || is_in(&decoder, CS_GRP_CALL))
			note_transfer(binary, &decoder, extent, summary);
		else if (!keeps_first_argument(&decoder))
			summary->has_effects = true;
	}
	summary->is_whole = extent.end && decoder.address == extent.end;
	decoder_close(&decoder);
}

void function_summary_free(struct function_summary *summary)
{
	vec_free(&summary->returns);
	vec_free(&summary->transfers);
}

static bool is_emulated(const struct decoder *decoder)
{
	const u8 *bytes = decoder->instruction->bytes;
	u8 op = bytes[0] == 0x41 && decoder->instruction->size == 2 ? bytes[1] : bytes[0];

	return (op & 0xf8) == 0x50 /* push */ || (op & 0xf0) == 0x70 /* short jcc */ ||
	       (op == 0x0f && (bytes[1] & 0xf0) == 0x80) /* near jcc */ || op == 0xe9 ||
	       op == 0xeb /* jmp */ || op == 0x90 /* nop */;
}

u64 first_emulated(const struct binary *binary, u64 entry)
{
	struct decoder decoder;
	u64 site = entry;
	int i;

	decoder_open(&decoder, binary, entry, UINT64_MAX);
	for (i = 0; i <= MAX_SKIPPED && decode(&decoder); i++) {
		if (is_emulated(&decoder))
			site = decoder.instruction->address;
		if (is_emulated(&decoder) || !keeps_arguments(&decoder))
			break;
	}
	decoder_close(&decoder);
	return site;
}

/* Without decoding: any four bytes after a jump's opcode count, which errs on the safe side. */
void find_long_jumps(const struct binary *binary, u64 start, u64 end,
		     void (*found)(void *context, u64 target), void *context)
{
	static const u8 opcodes[] = { 0xe9, 0x0f };
	const u8 *at, *last;
	size_t i;

	vec_for_each(segment, &binary->code) {
		struct mt_text code = binary_code(binary, segment->address);

		for (i = 0; i < ARRAY_SIZE(opcodes) && code.size > 6; i++) {
			last = (const u8 *)code.data + code.size - 5 - i;
			for (at = code.data; (at = memchr(at, opcodes[i], last + 1 - at)); at++) {
				u64 target = segment->address + (at - (const u8 *)code.data) + 5 +
					     i;
				s32 distance;

				memcpy(&distance, at + 1 + i, sizeof(distance));
				target += distance;
				if (target >= start && target <= end &&
				    (!i || (at[1] & 0xf0) == 0x80))
					found(context, target);
			}
		}
	}
}
