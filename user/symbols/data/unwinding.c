// SPDX-License-Identifier: GPL-2.0-or-later
/* From a frame's registers to its caller's. */
#include "symbols/data/frames.h"

#define SIMPLE_RULE_OPS 3

/* To free; or NULL. */
static Dwarf_Frame *find_rules(const struct live_frame *frame)
{
	struct binary *binary = frame->binary;
	Dwarf_Frame *rules;

	if (!binary || !binary->file.elf)
		return NULL;
	if (!binary->frame_rules)
		binary->frame_rules = dwarf_getcfi_elf(binary->file.elf);
	return dwarf_cfi_addrframe(binary->frame_rules, frame->address, &rules) ? NULL : rules;
}

/* Where calls push the return address, no register can have it unchanged. */
static bool is_undefined(const struct live_frame *frame, const Dwarf_Op *ops)
{
	return ops || MT_CALL_BYTES || !frame->has_all_registers;
}

static enum unwound restore(const struct evaluation *evaluation, Dwarf_Frame *rules,
			    unsigned int number, u64 *value)
{
	Dwarf_Op room[SIMPLE_RULE_OPS], *ops;
	struct place place;
	size_t count;

	if (dwarf_frame_register(rules, (int)number, room, &ops, &count))
		return UNWOUND_NOTHING;
	if (!count)
		return number == DWARF_RETURN_ADDRESS && is_undefined(evaluation->frame, ops) ?
			       UNWOUND_OUTERMOST :
			       UNWOUND_CALLER;
	place = evaluate(evaluation, ops, count);
	*value = place.kind == PLACE_MEMORY ? stack_copy_word(evaluation->stack, place.word) :
					      place.word;
	return place.kind ? UNWOUND_CALLER : UNWOUND_NOTHING;
}

enum unwound unwind_frame(const struct stack_copy *stack, struct live_frame *frame,
			  struct live_frame *caller)
{
	const struct evaluation evaluation = { stack, frame };
	autofree Dwarf_Frame *rules = find_rules(frame);
	enum unwound result = UNWOUND_CALLER;
	unsigned int number;
	struct place end;
	Dwarf_Op *ops;
	size_t count;

	if (!rules || dwarf_frame_cfa(rules, &ops, &count))
		return UNWOUND_NOTHING;
	end = evaluate(&evaluation, ops, count);
	/* A signal's frame may lead to another stack. */
	if (!end.kind || end.word < frame->registers[DWARF_SP] ||
	    end.word > stack->address + stack->words.count * sizeof(u64))
		return UNWOUND_NOTHING;
	frame->end = end.word;
	*caller = (struct live_frame){};
	memcpy(caller->registers, frame->registers, sizeof(caller->registers));
	dwarf_frame_info(rules, NULL, NULL, &caller->has_all_registers);
	for (number = 0; number <= DWARF_RETURN_ADDRESS && result == UNWOUND_CALLER; number++)
		result = restore(&evaluation, rules, number, &caller->registers[number]);
	caller->registers[DWARF_SP] = frame->end;
	caller->registers[DWARF_PC] = mt_unsigned(caller->registers[DWARF_RETURN_ADDRESS]);
	return result;
}
