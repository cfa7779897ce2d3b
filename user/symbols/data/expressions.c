// SPDX-License-Identifier: GPL-2.0-or-later
/* As much of DWARF's expressions as compilers use for frames, and for variables that are pointers. */
#include "symbols/data/frames.h"

#include <dwarf.h>

static struct place from_register(const struct evaluation *evaluation, u64 number, u64 offset,
				  int kind)
{
	if (number > DWARF_PC || !frame_has_register(evaluation->frame, number))
		return (struct place){};
	return (struct place){ kind, evaluation->frame->registers[number] + offset };
}

static struct place from_base(u64 base, u64 offset)
{
	return (struct place){ base ? PLACE_MEMORY : PLACE_UNKNOWN, base + offset };
}

static struct place begin(const struct evaluation *evaluation, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31)
		return from_register(evaluation, op->atom - DW_OP_reg0, 0, PLACE_VALUE);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return from_register(evaluation, op->atom - DW_OP_breg0, op->number, PLACE_MEMORY);
	switch (op->atom) {
	case DW_OP_regx:
		return from_register(evaluation, op->number, 0, PLACE_VALUE);
	case DW_OP_bregx:
		return from_register(evaluation, op->number, op->number2, PLACE_MEMORY);
	case DW_OP_fbreg:
		return from_base(evaluation->frame_base, op->number);
	case DW_OP_call_frame_cfa:
		return from_base(evaluation->frame->end, 0);
	default:
		return (struct place){};
	}
}

struct place evaluate(const struct evaluation *evaluation, const Dwarf_Op *ops, size_t count)
{
	struct place place = {};
	size_t i;

	/* libdw puts the frame's address before each of a rule's own expressions. */
	if (count > 1 && ops->atom == DW_OP_call_frame_cfa && begin(evaluation, &ops[1]).kind)
		return evaluate(evaluation, ops + 1, count - 1);
	if (count)
		place = begin(evaluation, ops);
	for (i = 1; i < count && place.kind; i++) {
		if (ops[i].atom == DW_OP_plus_uconst)
			place.word += ops[i].number;
		else if (ops[i].atom == DW_OP_deref)
			place.word = stack_copy_word(evaluation->stack, place.word);
		else
			place.kind = ops[i].atom == DW_OP_stack_value ? PLACE_VALUE : PLACE_UNKNOWN;
	}
	return place;
}
