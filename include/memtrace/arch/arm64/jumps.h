/* SPDX-License-Identifier: GPL-2.0-or-later OR MIT */
/*
 * Writing jumps and copies on arm64. Only for agent/patch.h; x86/jumps.h explains the functions.
 *
 * With BTI, a call through a pointer must land on "bti c", or on an instruction that signs the
 * return address. A jump over one of those begins with "bti c", and so takes two instructions.
 */
#ifndef MEMTRACE_ARCH_ARM64_JUMPS_H
#define MEMTRACE_ARCH_ARM64_JUMPS_H

#define MT_INSTRUCTION_BYTES 4
#define MT_OP_BTI_C 0xd503245fU
#define MT_OP_BTI_JC 0xd50324dfU
#define MT_OP_PACIASP 0xd503233fU
#define MT_OP_PACIBSP 0xd503237fU
#define MT_OP_B 0x14000000U
#define MT_B_DISTANCE_BITS 26
#define MT_B_DISTANCE_MASK ((1U << MT_B_DISTANCE_BITS) - 1)

/* Added to a fixup's place if that has 64 bits, which count from the site. Otherwise it has a "b". */
#define MT_FIXUP_ADDRESS 1

static inline __u32 mt_instruction_at(const __u8 *code)
{
	__u32 instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

static inline __s64 mt_b_distance(__u32 instruction)
{
	const int unused_bits = 32 - MT_B_DISTANCE_BITS;

	return (__s64)((__s32)(instruction << unused_bits) >> unused_bits) * MT_INSTRUCTION_BYTES;
}

/* Returns false if that is too far. */
static inline bool mt_write_b(__u8 *code, __s64 distance)
{
	__u32 instruction = MT_OP_B | (distance / MT_INSTRUCTION_BYTES & MT_B_DISTANCE_MASK);

	memcpy(code, &instruction, sizeof(instruction));
	return mt_b_distance(instruction) == distance;
}

static inline size_t mt_jump_bytes(const __u8 *code)
{
	__u32 first = mt_instruction_at(code);
	bool is_landing_pad = first == MT_OP_BTI_C || first == MT_OP_BTI_JC ||
			      first == MT_OP_PACIASP || first == MT_OP_PACIBSP;

	return is_landing_pad ? 2 * MT_INSTRUCTION_BYTES : MT_INSTRUCTION_BYTES;
}

static inline void mt_make_jump(__u8 *code, __u64 site, __u64 target)
{
	const __u32 landing_pad = MT_OP_BTI_JC;
	size_t place = mt_jump_bytes(code) - MT_INSTRUCTION_BYTES;

	memcpy(code, &landing_pad, place);
	mt_write_b(code + place, (__s64)(target - site - place));
}

static inline __u64 mt_jump_target(const __u8 *code, __u64 site)
{
	size_t place = mt_jump_bytes(code) - MT_INSTRUCTION_BYTES;
	__u32 instruction = mt_instruction_at(code + place);

	if ((instruction & ~MT_B_DISTANCE_MASK) != MT_OP_B)
		return 0;
	return site + place + mt_b_distance(instruction);
}

static inline bool mt_fix_up(__u8 *copy, unsigned int fixup, __u64 site, __u64 address)
{
	__u8 *place = copy + (fixup & ~MT_FIXUP_ADDRESS);
	__u64 word;

	if (!(fixup & MT_FIXUP_ADDRESS))
		return mt_write_b(place, mt_b_distance(mt_instruction_at(place)) +
						 (__s64)(site - address));
	memcpy(&word, place, sizeof(word));
	word += site;
	memcpy(place, &word, sizeof(word));
	return true;
}

static inline bool mt_place_copy(__u8 *to, const struct mt_displaced *displaced, __u64 site,
				 __u64 address)
{
	unsigned int i;

	memcpy(to, displaced->code, displaced->code_bytes);
	for (i = 0; i < displaced->nr_fixups; i++)
		if (!mt_fix_up(to, displaced->fixups[i], site, address))
			return false;
	return true;
}

#endif
