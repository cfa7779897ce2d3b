/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The few kinds of A64 instruction that matter here, by the bits that the Arm ARM gives them.
 * All have one size, and Capstone 4 knows neither pointer authentication nor BTI.
 */
#ifndef ARCH_ARM64_DECODER_H
#define ARCH_ARM64_DECODER_H

#include "arch/machine.h"

#include <memtrace/agent/patch.h>

#define OP_NOP 0xd503201fU
/* As a base or in an addition, sp. Elsewhere it reads as zero. */
#define REGISTER_31 31
#define ADRP_PAGE_BITS 12

struct instruction {
	u64 address;
	u32 bits;
};

enum branch {
	BRANCH_NONE,
	BRANCH_JUMP,
	BRANCH_CONDITIONAL,
	BRANCH_CALL,
	BRANCH_COMPUTED_JUMP,
	BRANCH_COMPUTED_CALL,
	BRANCH_RETURN,
};

static inline size_t count_instructions(struct machine_code code)
{
	return code.size / MT_INSTRUCTION_BYTES;
}

/* Zeroed beyond the end, which is the encoding that is undefined for good. */
static inline struct instruction instruction_at(struct machine_code code, size_t index)
{
	size_t offset = index * MT_INSTRUCTION_BYTES;

	if (index >= count_instructions(code))
		return (struct instruction){};
	return (struct instruction){ code.address + offset,
				     mt_instruction_at(code.bytes + offset) };
}

static inline bool matches(struct instruction instruction, u32 mask, u32 value)
{
	return (instruction.bits & mask) == value;
}

static inline u32 field(struct instruction instruction, int lowest, int width)
{
	return instruction.bits >> lowest & ((1U << width) - 1);
}

static inline s64 signed_field(struct instruction instruction, int lowest, int width)
{
	return (s32)(instruction.bits << (32 - lowest - width)) >> (32 - width);
}

/* Rd, or the Rt of a load or a store. */
static inline u32 destination(struct instruction instruction)
{
	return field(instruction, 0, 5);
}

/* Rn. */
static inline u32 first_source(struct instruction instruction)
{
	return field(instruction, 5, 5);
}

/* tbz and tbnz. */
static inline bool is_bit_test(struct instruction instruction)
{
	return matches(instruction, 0x7e000000, 0x36000000);
}

/* The last three kinds include those that authenticate. */
static inline enum branch branch_of(struct instruction instruction)
{
	if (matches(instruction, 0xfc000000, MT_OP_B))
		return BRANCH_JUMP;
	if (matches(instruction, 0xfc000000, 0x94000000))
		return BRANCH_CALL;
	/* b.cond, and cbz or cbnz. */
	if (matches(instruction, 0xff000000, 0x54000000) ||
	    matches(instruction, 0x7e000000, 0x34000000) || is_bit_test(instruction))
		return BRANCH_CONDITIONAL;
	if (matches(instruction, 0xfeff0000, 0xd61f0000))
		return BRANCH_COMPUTED_JUMP;
	if (matches(instruction, 0xfeff0000, 0xd63f0000))
		return BRANCH_COMPUTED_CALL;
	return matches(instruction, 0xffff0000, 0xd65f0000) ? BRANCH_RETURN : BRANCH_NONE;
}

/* A conditional branch's distance, in instructions, has this many bits from bit 5 up. */
static inline int condition_distance_bits(struct instruction instruction)
{
	return is_bit_test(instruction) ? 14 : 19;
}

/* 0 unless it is a branch whose target is fixed. */
static inline u64 branch_target(struct instruction instruction)
{
	enum branch branch = branch_of(instruction);
	int width = condition_distance_bits(instruction);

	if (branch == BRANCH_JUMP || branch == BRANCH_CALL)
		return instruction.address + mt_b_distance(instruction.bits);
	if (branch != BRANCH_CONDITIONAL)
		return 0;
	return instruction.address + signed_field(instruction, 5, width) * MT_INSTRUCTION_BYTES;
}

/* adr or adrp. */
static inline bool takes_address(struct instruction instruction)
{
	return matches(instruction, 0x1f000000, 0x10000000);
}

static inline u64 address_taken(struct instruction instruction)
{
	u64 distance = signed_field(instruction, 5, 19) * 4 + field(instruction, 29, 2);

	if (!field(instruction, 31, 1))
		return instruction.address + distance;
	return ((instruction.address >> ADRP_PAGE_BITS) + distance) << ADRP_PAGE_BITS;
}

/* add or sub of a constant, in 64 bits, that sets no flags. "mov" to or from sp is one. */
static inline bool adds_constant(struct instruction instruction)
{
	return matches(instruction, 0xbf800000, 0x91000000);
}

static inline s64 constant_added(struct instruction instruction)
{
	s64 amount = (s64)field(instruction, 10, 12) << 12 * field(instruction, 22, 1);

	return field(instruction, 30, 1) ? -amount : amount;
}

/* ldr of a 64-bit register, from a base and an offset that is not negative. */
static inline bool loads_word(struct instruction instruction)
{
	return matches(instruction, 0xffc00000, 0xf9400000);
}

static inline u64 word_offset(struct instruction instruction)
{
	return field(instruction, 10, 12) * sizeof(u64);
}

/* "bti", for calls, jumps, both or neither. */
static inline bool is_bti(struct instruction instruction)
{
	return matches(instruction, 0xffffff3f, 0xd503241f);
}

#endif
