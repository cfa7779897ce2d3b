// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/disassembly.h"
#include "arch/arm64/decoder.h"

/* How many instructions a probe may stand after a function's entry. */
#define MAX_SKIPPED 6
/* How many instructions before its "br" a jump through a table works out the target. */
#define TABLE_REACH 3
#define FIRST_SCRATCH 9
#define LAST_SCRATCH 17
#define NR_REGISTERS 32
/* The registers of a PLT entry. */
#define PLT_PAGE 16
#define PLT_TARGET 17
/* Set in a return that authenticates. */
#define RETURN_KEY_BITS 0xc00

const u8 breakpoint[] = { 0xa0, 0x00, 0x20, 0xd4 }; /* brk 5 */

/* The function that the PLT entry at @address goes to, or NULL if there is no such entry. */
static const char *plt_import(const struct code_source *source, u64 address)
{
	struct machine_code code = source->code_at(source->file, address);
	size_t first = is_bti(instruction_at(code, 0));
	struct instruction page = instruction_at(code, first);
	struct instruction load = instruction_at(code, first + 1);

	if (!takes_address(page) || destination(page) != PLT_PAGE || !loads_word(load) ||
	    first_source(load) != PLT_PAGE || destination(load) != PLT_TARGET)
		return NULL;
	return source->import_at(source->file, address_taken(page) + word_offset(load));
}

/* What each register has of an address, going by the instructions before it alone. */
struct known_registers {
	bool has_page[NR_REGISTERS]; /* from adr or adrp. A small library's may be 0 */
	u64 pages[NR_REGISTERS];
	u64 slots[NR_REGISTERS]; /* from which it was loaded */
};

/* Any other instruction is taken to write what its lowest bits name. */
static void follow_registers(struct known_registers *known, struct instruction instruction)
{
	bool has_base = known->has_page[first_source(instruction)];
	u64 base = known->pages[first_source(instruction)];
	u32 number = destination(instruction);

	if (branch_of(instruction)) {
		memset(known->slots, 0, sizeof(known->slots));
		return;
	}
	known->has_page[number] = takes_address(instruction);
	known->pages[number] = address_taken(instruction);
	known->slots[number] =
		has_base && loads_word(instruction) ? base + word_offset(instruction) : 0;
}

static struct transfer transfer_of(const struct code_source *source, struct instruction instruction,
				   const struct known_registers *known)
{
	enum branch branch = branch_of(instruction);
	u64 target = branch_target(instruction), slot = known->slots[first_source(instruction)];
	struct transfer transfer = { branch == BRANCH_CALL || branch == BRANCH_COMPUTED_CALL };

	if (target)
		transfer.import = plt_import(source, target);
	else if (slot)
		transfer.import = source->import_at(source->file, slot);
	if (!transfer.import)
		transfer.address = target;
	if (branch == BRANCH_JUMP || branch == BRANCH_COMPUTED_JUMP)
		transfer.jump_at = instruction.address;
	return transfer;
}

/* Compilers add a table's entry to a label's address, in the register that they jump through. */
static bool jumps_through_table(struct machine_code code, size_t index)
{
	u32 number = first_source(instruction_at(code, index));
	size_t back;

	for (back = 1; back <= min(index, TABLE_REACH); back++) {
		struct instruction earlier = instruction_at(code, index - back);

		if (matches(earlier, 0xff000000, 0x8b000000) && destination(earlier) == number)
			return true;
	}
	return false;
}

static bool changes_only_flags(struct instruction instruction)
{
	/* subs, adds or ands, of a constant or of a register. */
	bool sets_flags = matches(instruction, 0x3f000000, 0x31000000) ||
			  matches(instruction, 0x3f000000, 0x2b000000) ||
			  matches(instruction, 0x7f800000, 0x72000000) ||
			  matches(instruction, 0x7f000000, 0x6a000000);

	return instruction.bits == OP_NOP || is_bti(instruction) ||
	       (sets_flags && destination(instruction) == REGISTER_31);
}

/* It changes at most the flags and one register, from @lowest up to the last scratch register. */
static bool changes_only(struct instruction instruction, u32 lowest)
{
	/* Arithmetic with a constant, and logic with a register, which includes "mov". */
	bool writes_one = matches(instruction, 0x1c000000, 0x10000000) ||
			  matches(instruction, 0x1f000000, 0x0a000000) || loads_word(instruction);
	u32 number = destination(instruction);

	return changes_only_flags(instruction) ||
	       (writes_one && number >= lowest && number <= LAST_SCRATCH);
}

struct summarizer {
	const struct code_source *source;
	struct machine_code code;
	struct known_registers known;
	struct function_summary *summary;
};

static void note_transfer(struct summarizer *summarizer, size_t index)
{
	struct instruction instruction = instruction_at(summarizer->code, index);
	struct transfer transfer = transfer_of(summarizer->source, instruction, &summarizer->known);
	struct function_summary *summary = summarizer->summary;

	if (transfer.import || transfer.address) {
		vec_push(&summary->transfers, transfer);
	} else if (transfer.is_call) {
		summary->has_computed_call = true;
	} else {
		summary->has_computed_jump = true;
		summary->has_computed_exit |= !jumps_through_table(summarizer->code, index);
	}
}

static void note_constant(struct summarizer *summarizer, struct instruction instruction)
{
	u64 page = summarizer->known.pages[first_source(instruction)];

	if (takes_address(instruction) && !field(instruction, 31, 1))
		vec_push(&summarizer->summary->constants, address_taken(instruction));
	if (adds_constant(instruction) && summarizer->known.has_page[first_source(instruction)])
		vec_push(&summarizer->summary->constants, page + constant_added(instruction));
}

/* paciasp or pacibsp. */
static bool signs_return(struct instruction instruction)
{
	return matches(instruction, 0xffffffbf, 0xd503233f);
}

/* Uprobes refuse retaa and retab. */
static void note_instruction(struct summarizer *summarizer, size_t index)
{
	struct instruction instruction = instruction_at(summarizer->code, index);
	struct function_summary *summary = summarizer->summary;
	enum branch branch = branch_of(instruction);
	u64 target = branch_target(instruction);

	if (branch == BRANCH_RETURN) {
		vec_push(&summary->returns, instruction.address);
		summary->is_whole &= !(instruction.bits & RETURN_KEY_BITS);
	} else if (branch != BRANCH_CALL && target &&
		   target - summary->start < summarizer->code.size) {
		note_inner_jump(summary, target);
	} else if (branch) {
		note_transfer(summarizer, index);
	} else if (!changes_only(instruction, 1)) {
		summary->has_effects = true;
	}
	summary->signs_return |= signs_return(instruction);
	note_constant(summarizer, instruction);
	follow_registers(&summarizer->known, instruction);
}

void summarize_function(const struct code_source *source, struct extent extent,
			struct function_summary *summary)
{
	struct summarizer summarizer = { source, source->code_at(source->file, extent.start),
					 .summary = summary };
	u64 size = extent.end - extent.start;
	size_t i;

	*summary = (struct function_summary){
		.start = extent.start,
		.is_whole = extent.end && summarizer.code.size >= size &&
			    !((extent.start | size) % MT_INSTRUCTION_BYTES),
		.first_inner_target = UINT64_MAX,
	};
	summarizer.code.size = min(summarizer.code.size, size);
	for (i = 0; i < count_instructions(summarizer.code); i++)
		note_instruction(&summarizer, i);
}

/* Without a PLT, the two instructions before it usually load the function's address. */
struct transfer call_before(const struct code_source *source, u64 address)
{
	const size_t count = 3;
	struct machine_code code = source->code_at(source->file, address - MT_INSTRUCTION_BYTES);
	struct machine_code before =
		source->code_at(source->file, address - count * MT_INSTRUCTION_BYTES);
	struct known_registers known = {};
	struct transfer call;
	size_t i;

	for (i = 0; i < count - 1; i++)
		follow_registers(&known, instruction_at(before, i));
	call = transfer_of(source, instruction_at(code, 0), &known);
	return call.is_call && (call.import || call.address) ? call : (struct transfer){};
}

/* Uprobes emulate what depends on its own address. */
static bool is_emulated(struct instruction instruction)
{
	enum branch branch = branch_of(instruction);

	return branch == BRANCH_JUMP || branch == BRANCH_CONDITIONAL || takes_address(instruction);
}

/* It never passes an instruction that signs the return address, which a return probe replaces. */
u64 first_emulated(struct machine_code code)
{
	size_t i;

	for (i = 0; i <= MAX_SKIPPED; i++) {
		struct instruction instruction = instruction_at(code, i);

		if (is_emulated(instruction))
			return instruction.address;
		if (!changes_only(instruction, FIRST_SCRATCH))
			break;
	}
	return code.address;
}

bool starts_with_nop(struct machine_code code)
{
	return !(code.address % MT_INSTRUCTION_BYTES) && instruction_at(code, 0).bits == OP_NOP;
}

/* A segment may have data too. A false match only keeps a probe at its function's entry. */
void find_long_jumps(struct machine_code code, u64 lowest, u64 highest, jump_target_fn found,
		     void *context)
{
	size_t i;

	for (i = 0; i < count_instructions(code); i++) {
		struct instruction instruction = instruction_at(code, i);
		u64 target = branch_of(instruction) == BRANCH_JUMP ? branch_target(instruction) : 0;

		if (target && target >= lowest && target <= highest)
			found(context, target);
	}
}

bool find_calls(struct machine_code code, jump_target_fn found, void *context)
{
	bool has_computed_call = false;
	size_t i;

	for (i = 0; i < count_instructions(code); i++) {
		struct instruction instruction = instruction_at(code, i);

		if (branch_of(instruction) == BRANCH_CALL)
			found(context, branch_target(instruction));
		has_computed_call |= branch_of(instruction) == BRANCH_COMPUTED_CALL;
	}
	return has_computed_call;
}
