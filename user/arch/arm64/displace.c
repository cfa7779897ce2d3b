// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/displace.h"
#include "arch/arm64/decoder.h"

/* ldr x0, 8: a load of the word two instructions on. */
#define OP_LOAD_AHEAD 0x58000040U
#define CONDITION_DISTANCE_SHIFT 5

/* At most two instructions are moved, which always fit. */
struct copy {
	struct mt_displaced *displaced;
	u64 address; /* of the site */
};

static void put_bytes(struct copy *copy, const void *bytes, size_t size)
{
	memcpy(copy->displaced->code + copy->displaced->code_bytes, bytes, size);
	copy->displaced->code_bytes += size;
}

static void put_instruction(struct copy *copy, u32 bits)
{
	put_bytes(copy, &bits, sizeof(bits));
}

static void add_fixup(struct copy *copy, u8 kind)
{
	struct mt_displaced *displaced = copy->displaced;

	displaced->fixups[displaced->nr_fixups++] = displaced->code_bytes + kind;
}

static bool put_jump(struct copy *copy, u64 target)
{
	u8 jump[MT_INSTRUCTION_BYTES];
	bool reaches =
		mt_write_b(jump, (s64)(target - copy->address - copy->displaced->code_bytes));

	add_fixup(copy, 0);
	put_bytes(copy, jump, sizeof(jump));
	return reaches;
}

static void put_skip(struct copy *copy, size_t bytes)
{
	put_instruction(copy, MT_OP_B | (1 + bytes / MT_INSTRUCTION_BYTES));
}

/* Its own reach is short, so it goes two instructions on, to a jump that is otherwise skipped. */
static bool put_conditional(struct copy *copy, struct instruction instruction)
{
	u32 mask = ((1U << condition_distance_bits(instruction)) - 1) << CONDITION_DISTANCE_SHIFT;

	put_instruction(copy, (instruction.bits & ~mask) | 2 << CONDITION_DISTANCE_SHIFT);
	put_skip(copy, MT_INSTRUCTION_BYTES);
	return put_jump(copy, branch_target(instruction));
}

static void put_address(struct copy *copy, struct instruction instruction)
{
	u64 from_site = address_taken(instruction) - copy->address;

	put_instruction(copy, OP_LOAD_AHEAD | destination(instruction));
	put_skip(copy, sizeof(from_site));
	add_fixup(copy, MT_FIXUP_ADDRESS);
	put_bytes(copy, &from_site, sizeof(from_site));
}

/*
 * A thread that waits in a system call may go back to its instruction. An exclusive load must not
 * be parted from its store, and a call would return to where unwinders do not know their way.
 */
static bool must_stay(struct instruction instruction)
{
	bool raises_exception = matches(instruction, 0xff000000, 0xd4000000);
	bool loads_literal = matches(instruction, 0x3b000000, 0x18000000);
	bool is_exclusive = matches(instruction, 0x3f800000, 0x08000000);
	enum branch branch = branch_of(instruction);

	return !instruction.bits || raises_exception || loads_literal || is_exclusive ||
	       branch == BRANCH_CALL || branch == BRANCH_COMPUTED_CALL;
}

static bool move_instruction(struct copy *copy, struct instruction instruction)
{
	enum branch branch = branch_of(instruction);

	if (must_stay(instruction))
		return false;
	copy->displaced->moved_to[instruction.address - copy->address] =
		copy->displaced->code_bytes;
	if (branch == BRANCH_JUMP)
		return put_jump(copy, branch_target(instruction));
	if (branch == BRANCH_CONDITIONAL)
		return put_conditional(copy, instruction);
	if (takes_address(instruction))
		put_address(copy, instruction);
	else
		put_instruction(copy, instruction.bits);
	return true;
}

bool displace_entry(struct machine_code code, struct mt_displaced *displaced)
{
	struct copy copy = { displaced, code.address };
	size_t i;

	*displaced = (struct mt_displaced){};
	if (!count_instructions(code) || code.address % MT_INSTRUCTION_BYTES)
		return false;
	displaced->original_bytes = mt_jump_bytes(code.bytes);
	for (i = 0; i < displaced->original_bytes / MT_INSTRUCTION_BYTES; i++)
		if (!move_instruction(&copy, instruction_at(code, i)))
			return false;
	memcpy(displaced->original, code.bytes, displaced->original_bytes);
	return put_jump(&copy, code.address + displaced->original_bytes);
}

/* One that signs the return address cannot be passed over: the agent needs that as it was. */
size_t landing_pad_bytes(struct machine_code code)
{
	return is_bti(instruction_at(code, 0)) ? MT_INSTRUCTION_BYTES : 0;
}
