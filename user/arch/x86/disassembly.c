// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/disassembly.h"
#include "arch/x86/decoder.h"

/* How many instructions a probe may stand after a function's entry. */
#define MAX_SKIPPED 6
#define PLT_ENTRY_BYTES 16

/* A call with a 32-bit displacement, and one through the GOT. */
#define CALL_NEAR_BYTES 5
#define CALL_GOT_BYTES 6

const u8 breakpoint[] = { 0xcc }; /* int3 */

/* The function that a "jmp *slot(%rip)" or such a call goes to. */
static const char *got_import(const struct code_source *source, const struct decoder *decoder)
{
	const cs_x86_op *operand = first_operand(decoder);

	if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
		return NULL;
	return source->import_at(source->file, decoder->address + operand->mem.disp);
}

/* The function that the PLT entry at @address goes to, or NULL if there is no such entry. */
static const char *plt_import(const struct code_source *source, u64 address)
{
	const char *import = NULL;
	struct decoder decoder;
	bool decoded;

	decoder_open(&decoder, source->code_at(source->file, address), PLT_ENTRY_BYTES);
	decoded = decode_next(&decoder);
	if (decoded && decoder.instruction->id == X86_INS_ENDBR64)
		decoded = decode_next(&decoder);
	if (decoded && decoder.instruction->id == X86_INS_JMP)
		import = got_import(source, &decoder);
	decoder_close(&decoder);
	return import;
}

static bool jumps_within(const struct decoder *decoder, struct extent extent)
{
	const cs_x86_op *operand = first_operand(decoder);

	return !is_in_group(decoder, CS_GRP_CALL) && operand->type == X86_OP_IMM &&
	       (u64)operand->imm >= extent.start && (u64)operand->imm < extent.end;
}

static void note_transfer(struct function_summary *summary, const struct code_source *source,
			  const struct decoder *decoder)
{
	struct transfer transfer = { .is_call = is_in_group(decoder, CS_GRP_CALL) };
	const cs_x86_op *operand = first_operand(decoder);

	if (operand->type == X86_OP_IMM) {
		transfer.import = plt_import(source, operand->imm);
		if (!transfer.import)
			transfer.address = operand->imm;
	} else {
		transfer.import = got_import(source, decoder);
	}

	if (decoder->instruction->id == X86_INS_JMP)
		transfer.jump_at = decoder->instruction->address;
	if (transfer.import || transfer.address)
		vec_push(&summary->transfers, transfer);
	else if (transfer.is_call)
		summary->has_computed_call = true;
	else
		summary->has_computed_jump = true;
}

static bool changes_only_flags(const struct decoder *decoder)
{
	switch (decoder->instruction->id) {
	case X86_INS_ENDBR64:
	case X86_INS_NOP:
	case X86_INS_TEST:
	case X86_INS_CMP:
		return true;
	default:
		return false;
	}
}

/* The one register that a simple instruction writes. For any other, X86_REG_INVALID. */
static x86_reg written_register(const struct decoder *decoder)
{
	const cs_x86_op *destination = first_operand(decoder);

	switch (decoder->instruction->id) {
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_LEA:
	case X86_INS_XOR:
	case X86_INS_AND:
		return destination->type == X86_OP_REG ? destination->reg : X86_REG_INVALID;
	default:
		return X86_REG_INVALID;
	}
}

/* It changes at most the flags and a scratch register that carries no argument. */
static bool keeps_arguments(const struct decoder *decoder)
{
	switch (written_register(decoder)) {
	case X86_REG_RAX:
	case X86_REG_EAX:
	case X86_REG_R10:
	case X86_REG_R10D:
	case X86_REG_R11:
	case X86_REG_R11D:
		return true;
	default:
		return changes_only_flags(decoder);
	}
}

/* It may change the second or the third argument too. */
static bool keeps_first_argument(const struct decoder *decoder)
{
	switch (written_register(decoder)) {
	case X86_REG_RSI:
	case X86_REG_ESI:
	case X86_REG_RDX:
	case X86_REG_EDX:
		return true;
	default:
		return keeps_arguments(decoder);
	}
}

static void note_constant(struct function_summary *summary, const struct decoder *decoder)
{
	const cs_x86_op *source = second_operand(decoder);
	unsigned int id = decoder->instruction->id;

	if (id == X86_INS_LEA && source->mem.base == X86_REG_RIP)
		vec_push(&summary->constants, decoder->address + source->mem.disp);
	if (id == X86_INS_MOV && source->type == X86_OP_IMM)
		vec_push(&summary->constants, source->imm);
}

/* Compilers put no data among x86-64 instructions, so one pass from the start finds them all. */
void summarize_function(const struct code_source *source, struct extent extent,
			struct function_summary *summary)
{
	struct machine_code code = source->code_at(source->file, extent.start);
	struct decoder decoder;

	*summary = (struct function_summary){
		.start = extent.start,
		.first_inner_target = UINT64_MAX,
	};
	decoder_open(&decoder, code, extent.end - extent.start);
	while (decode_next(&decoder)) {
		bool branches = is_in_group(&decoder, CS_GRP_JUMP) ||
				is_in_group(&decoder, CS_GRP_CALL);

		if (is_in_group(&decoder, CS_GRP_RET))
			vec_push(&summary->returns, decoder.instruction->address);
		else if (branches && jumps_within(&decoder, extent))
			note_inner_jump(summary, first_operand(&decoder)->imm);
		else if (branches)
			note_transfer(summary, source, &decoder);
		else if (!keeps_first_argument(&decoder))
			summary->has_effects = true;
		note_constant(summary, &decoder);
	}
	summary->is_whole = extent.end && decoder.address == extent.end;
	decoder_close(&decoder);
}

/* Instructions cannot be read backwards, so each of the two lengths is tried. */
struct transfer call_before(const struct code_source *source, u64 address)
{
	static const u64 lengths[] = { CALL_NEAR_BYTES, CALL_GOT_BYTES };
	struct function_summary summary = {};
	struct transfer call = {};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(lengths) && !summary.transfers.count; i++) {
		struct decoder decoder;

		decoder_open(&decoder, source->code_at(source->file, address - lengths[i]),
			     lengths[i]);
		if (decode_next(&decoder) && !decoder.size && is_in_group(&decoder, CS_GRP_CALL))
			note_transfer(&summary, source, &decoder);
		decoder_close(&decoder);
	}
	if (summary.transfers.count)
		call = summary.transfers.at[0];
	function_summary_free(&summary);
	return call;
}

static bool is_near_jcc(const u8 *opcode)
{
	return opcode[0] == OP_TWO_BYTE && (opcode[1] & ~CONDITION_MASK) == OP_JCC_NEAR;
}

/* Uprobes emulate pushes of registers, relative jumps and the one-byte nop. */
static bool is_emulated(const cs_insn *instruction)
{
	const u8 *opcode = instruction->bytes;

	if (opcode[0] == OP_REX_B && instruction->size == 2)
		opcode++;
	if ((*opcode & ~REGISTER_MASK) == OP_PUSH)
		return true;
	if ((*opcode & ~CONDITION_MASK) == OP_JCC_SHORT || is_near_jcc(instruction->bytes))
		return true;
	return *opcode == OP_JMP_NEAR || *opcode == OP_JMP_SHORT || *opcode == OP_NOP;
}

u64 first_emulated(struct machine_code code)
{
	struct decoder decoder;
	u64 site = code.address;
	int skipped;

	decoder_open(&decoder, code, code.size);
	for (skipped = 0; skipped <= MAX_SKIPPED; skipped++) {
		if (!decode_next(&decoder))
			break;
		if (is_emulated(decoder.instruction)) {
			site = decoder.instruction->address;
			break;
		}
		if (!keeps_arguments(&decoder))
			break;
	}
	decoder_close(&decoder);
	return site;
}

bool starts_with_nop(struct machine_code code)
{
	return code.size && code.bytes[0] == OP_NOP;
}

struct jump_search {
	struct machine_code code;
	u64 lowest, highest;
	jump_target_fn found;
	void *context;
};

/* A near jump ends with its displacement, which counts from that end. */
static u64 near_jump_target(struct machine_code code, const u8 *jump, size_t length)
{
	size_t end = jump - code.bytes + length;
	s32 displacement;

	memcpy(&displacement, code.bytes + end - sizeof(displacement), sizeof(displacement));
	return code.address + end + displacement;
}

static void find_jumps_by_opcode(const struct jump_search *search, enum opcode first, size_t length)
{
	const u8 *limit = search->code.bytes + search->code.size - length + 1;
	const u8 *at = memchr(search->code.bytes, first, limit - search->code.bytes);

	while (at) {
		u64 target = near_jump_target(search->code, at, length);
		bool is_in_range = target >= search->lowest && target <= search->highest;

		if (is_in_range && (*at != OP_TWO_BYTE || is_near_jcc(at)))
			search->found(search->context, target);
		at++;
		at = memchr(at, first, limit - at);
	}
}

/*
 * Decoding a whole binary is slow, so any bytes that look like a near jump count
 * as one. A false match only keeps a probe at its function's entry.
 */
void find_long_jumps(struct machine_code code, u64 lowest, u64 highest, jump_target_fn found,
		     void *context)
{
	const struct jump_search search = {
		.code = code,
		.lowest = lowest,
		.highest = highest,
		.found = found,
		.context = context,
	};

	if (code.size <= JCC_NEAR_BYTES)
		return;
	find_jumps_by_opcode(&search, OP_JMP_NEAR, JMP_NEAR_BYTES);
	find_jumps_by_opcode(&search, OP_TWO_BYTE, JCC_NEAR_BYTES);
}

/* A backward jump's displacement ends in ones, and padding often follows it. */
static bool is_nop_after_loop(struct machine_code code, size_t at)
{
	return at >= 2 && code.bytes[at] == OP_NOP && code.bytes[at - 2] == UINT8_MAX;
}

bool find_calls(struct machine_code code, jump_target_fn found, void *context)
{
	const struct jump_search search = { code, 0, UINT64_MAX, found, context };
	size_t i;

	if (code.size >= JMP_NEAR_BYTES)
		find_jumps_by_opcode(&search, OP_CALL_NEAR, JMP_NEAR_BYTES);
	for (i = 1; i < code.size; i++)
		if (code.bytes[i - 1] == OP_GROUP_5 &&
		    (code.bytes[i] & GROUP_MASK) == GROUP_5_CALL && !is_nop_after_loop(code, i))
			return true;
	return false;
}
