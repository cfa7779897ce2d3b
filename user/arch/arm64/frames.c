// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/frames.h"

#include <dwarf.h>

#define CFA_NEGATE_RA_STATE_WITH_PC 0x2c
#define CFA_NEGATE_RA_STATE 0x2d
#define INSTRUCTION_BYTES 4

static const struct mt_rule unsupported = { .kind = MT_RULE_UNSUPPORTED };

/* An entry has no frame. */
static const u8 no_frame[] = { DW_CFA_def_cfa, MT_SP, 0 };
const struct byte_reader plt_instructions = { no_frame, no_frame + sizeof(no_frame) };

/* The walker strips every return address, whether it is signed or not. */
bool is_ignored_cfi_opcode(u8 opcode)
{
	return opcode == CFA_NEGATE_RA_STATE || opcode == CFA_NEGATE_RA_STATE_WITH_PC;
}

/* A walk looks up the instruction before a return address, which is a nop here. */
struct extent find_signal_return(struct machine_code vdso)
{
	/* mov x8, __NR_rt_sigreturn; svc 0 */
	static const u32 call[] = { 0xd2801168, 0xd4000001 };
	const u8 *found = vdso.size ? memmem(vdso.bytes, vdso.size, call, sizeof(call)) : NULL;
	u64 address;

	if (!found)
		return (struct extent){};
	address = vdso.address + (found - vdso.bytes);
	return (struct extent){ address - INSTRUCTION_BYTES, address + sizeof(call) };
}

enum frame_register frame_register_of(u64 number)
{
	if (number == MT_BP)
		return FRAME_POINTER;
	return number == MT_LINK ? FRAME_RETURN_ADDRESS : FRAME_OTHER_REGISTER;
}

struct register_rule register_rule_of(struct byte_reader expression __attribute__((unused)))
{
	return (struct register_rule){ .kind = SAVED_ELSEWHERE };
}

/* In words from the return address's place, which is @link words below the CFA. */
static int bp_slot_of(struct register_rule saved, s64 link)
{
	s64 slot = saved.offset / MT_WORD_BYTES + link;

	if (saved.kind == SAVED_IN_REGISTER || saved.kind == SAVED_NOWHERE)
		return 0;
	if (saved.kind != SAVED_AT_CFA || saved.offset % MT_WORD_BYTES || !slot ||
	    slot != (__s8)slot)
		return MT_SLOT_UNKNOWN;
	return (int)slot;
}

/*
 * Whether only its frame record leads on. A frame with SVE's registers has a size that depends on
 * the CPU, and libffi keeps a record in its caller's frame.
 */
static bool needs_record(const struct cfi_row *row)
{
	struct register_rule caller = row->registers[FRAME_RETURN_ADDRESS];
	struct register_rule bp = row->registers[FRAME_POINTER];

	if (caller.kind == SAVED_ELSEWHERE)
		return bp.kind == SAVED_ELSEWHERE;
	return row->cfa_register == MT_BP && !row->cfa_offset && bp.kind == SAVED_AT_CFA &&
	       !bp.offset && caller.kind == SAVED_AT_CFA && caller.offset == MT_WORD_BYTES;
}

struct mt_rule walker_rule_of(const struct cfi_row *row)
{
	struct register_rule caller = row->registers[FRAME_RETURN_ADDRESS];
	s64 link = caller.kind == SAVED_AT_CFA ? -(caller.offset / MT_WORD_BYTES) : 0;
	struct mt_rule rule = {
		.kind = row->cfa_register == MT_SP ? MT_RULE_SP : MT_RULE_BP,
		.offset = (s32)row->cfa_offset,
		.link = link,
		.bp = bp_slot_of(row->registers[FRAME_POINTER], link),
	};

	if (caller.kind == SAVED_NOWHERE)
		return (struct mt_rule){ .kind = MT_RULE_OUTERMOST };
	if (needs_record(row))
		return (struct mt_rule){ .kind = MT_RULE_GUESS };
	if (row->cfa_expression.at || (row->cfa_register != MT_SP && row->cfa_register != MT_BP))
		return unsupported;
	if (caller.kind != SAVED_IN_REGISTER && (!link || caller.offset % MT_WORD_BYTES))
		return unsupported;
	return rule.offset == row->cfa_offset && rule.link == link ? rule : unsupported;
}
