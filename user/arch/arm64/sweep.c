// SPDX-License-Identifier: GPL-2.0-or-later
/* What loads, stores and additions do to a frame. */
#include "arch/sweep.h"
#include "arch/arm64/decoder.h"

/* A load or a store at sp. */
struct access {
	s64 offset, sp_change;
	u32 registers[2];
	unsigned int count; /* of those; 0 unless they are general ones, of 64 bits */
	bool loads;
};

/* How an access forms its address. */
enum { POST_INDEX = 1, PRE_INDEX = 3 };

static struct access indexed(struct access access, u32 mode)
{
	if (mode == POST_INDEX || mode == PRE_INDEX)
		access.sp_change = access.offset;
	if (mode == POST_INDEX)
		access.offset = 0;
	return access;
}

/* ldp or stp. */
static struct access pair_access(struct instruction instruction)
{
	u32 size = field(instruction, 30, 2);
	bool is_vector = field(instruction, 26, 1);
	s64 bytes = is_vector ? 4 << size : 4 << size / 2;
	struct access access = {
		.offset = signed_field(instruction, 15, 7) * bytes,
		.registers = { destination(instruction), field(instruction, 10, 5) },
		.count = !is_vector && bytes == MT_WORD_BYTES ? 2 : 0,
		.loads = field(instruction, 22, 1),
	};

	return indexed(access, field(instruction, 23, 2));
}

/* Zeroed for any other instruction. */
static struct access access_of(struct instruction instruction)
{
	struct access access = {
		.registers = { destination(instruction) },
		.count = matches(instruction, 0xfe800000, 0xf8000000),
		.loads = field(instruction, 22, 1),
	};

	if (first_source(instruction) != REGISTER_31)
		return (struct access){};
	if (matches(instruction, 0x3a000000, 0x28000000))
		return pair_access(instruction);
	if (matches(instruction, 0x3b200000, 0x38000000)) {
		access.offset = signed_field(instruction, 12, 9);
		return indexed(access, field(instruction, 10, 2));
	}
	if (!matches(instruction, 0x3b000000, 0x39000000))
		return (struct access){};
	access.offset = (s64)word_offset(instruction);
	return access;
}

/* x29's place is counted from x30's. Each is given in words below the CFA, or as 0. */
static bool set_places(struct mt_rule *rule, s64 link, s64 bp)
{
	s64 slot = bp ? link - bp : 0;

	rule->link = link;
	rule->bp = (int)slot;
	return rule->link == link && rule->bp == slot && slot != MT_SLOT_UNKNOWN;
}

/* The first store of a register saves it, and a load from that place restores it. */
static bool follow_access(struct mt_rule *rule, struct access access)
{
	s64 link = rule->link, bp = rule->bp ? link - rule->bp : 0;
	unsigned int i;

	for (i = 0; i < access.count; i++) {
		s64 place = (rule->offset - access.offset) / MT_WORD_BYTES - i;
		s64 *saved = access.registers[i] == MT_LINK ? &link : &bp;

		if (access.registers[i] != MT_LINK && access.registers[i] != MT_BP)
			continue;
		if (access.loads && *saved == place)
			*saved = 0;
		else if (!access.loads && !*saved && place > 0)
			*saved = place;
	}
	rule->offset -= (s32)access.sp_change;
	return set_places(rule, link, bp);
}

/* An add or sub of a register, or logic with a constant that sets no flags, as for alloca() or for alignment. */
static bool may_move_sp(struct instruction instruction)
{
	return matches(instruction, 0x3fe00000, 0x0b200000) ||
	       (matches(instruction, 0x1f800000, 0x12000000) &&
		!matches(instruction, 0x60000000, 0x60000000));
}

bool follow_frame(struct mt_rule *rule, const void *context)
{
	struct instruction instruction = *(const struct instruction *)context;

	if (destination(instruction) == REGISTER_31 && adds_constant(instruction)) {
		rule->offset -= (s32)constant_added(instruction);
		return first_source(instruction) == REGISTER_31;
	}
	if (destination(instruction) == REGISTER_31 && may_move_sp(instruction))
		return false;
	return follow_access(rule, access_of(instruction));
}

bool sweep_code(struct sweep *sweep, struct machine_code code)
{
	size_t i;

	for (i = 0; i < count_instructions(code); i++) {
		struct instruction instruction = instruction_at(code, i);
		enum branch branch = branch_of(instruction);
		bool leaves = branch == BRANCH_JUMP || branch == BRANCH_COMPUTED_JUMP;
		struct flow flow = {
			.address = instruction.address,
			.next = instruction.address + MT_INSTRUCTION_BYTES,
			.is_padding = instruction.bits == OP_NOP,
			.returns = branch == BRANCH_RETURN,
			.jumps = leaves || branch == BRANCH_CONDITIONAL,
			.ends_path = leaves || branch == BRANCH_RETURN,
			.target = branch_target(instruction),
		};

		if (!sweep_instruction(sweep, &flow, &instruction))
			return false;
	}
	return true;
}
