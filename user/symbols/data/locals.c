// SPDX-License-Identifier: GPL-2.0-or-later
/* The variables of one frame, by DWARF. */
#include "symbols/data/frames.h"

#include <dwarf.h>

/* It bounds the recursion, however deeply a file nests its entries. */
#define MAX_NESTING 64

struct scope_walk {
	struct evaluation evaluation;
	local_fn found;
	void *context;
};

struct local {
	const char *function, *name;
};

static const char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_name, &attribute));
}

/* Returns the number of its operations. */
static size_t expression_at(Dwarf_Die *die, unsigned int name, u64 address, Dwarf_Op **ops)
{
	Dwarf_Attribute attribute;
	size_t count;

	if (!dwarf_attr(die, name, &attribute) ||
	    dwarf_getlocation_addr(&attribute, address, ops, &count, 1) != 1)
		return 0;
	return count;
}

static u64 size_of_variable(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Word size;
	Dwarf_Die type;

	if (!dwarf_formref_die(dwarf_attr_integrate(variable, DW_AT_type, &attribute), &type) ||
	    dwarf_aggregate_size(&type, &size))
		return sizeof(u64);
	return size;
}

static void visit_place(const struct scope_walk *walk, struct local local, struct place place,
			u64 size)
{
	const struct stack_copy *stack = walk->evaluation.stack;
	u64 offset;

	if (place.kind == PLACE_VALUE && size == sizeof(u64))
		walk->found(walk->context, local.function, local.name, place.word);
	if (place.kind != PLACE_MEMORY)
		return;
	size = min(size, stack->words.count * sizeof(u64));
	for (offset = 0; offset + sizeof(u64) <= size; offset += sizeof(u64))
		walk->found(walk->context, local.function, local.name,
			    stack_copy_word(stack, place.word + offset));
}

/* An optimizer may spread a structure's members over registers and the stack. */
static void visit_variable(const struct scope_walk *walk, const char *function, Dwarf_Die *die)
{
	const struct local local = { function, name_of(die) };
	const struct evaluation *evaluation = &walk->evaluation;
	Dwarf_Op *ops = NULL;
	size_t i, first = 0;
	size_t count = expression_at(die, DW_AT_location, evaluation->frame->address, &ops);

	if (!local.name || !count)
		return;
	for (i = 0; i < count; i++) {
		if (ops[i].atom != DW_OP_piece)
			continue;
		visit_place(walk, local, evaluate(evaluation, ops + first, i - first),
			    ops[i].number);
		first = i + 1;
	}
	if (!first)
		visit_place(walk, local, evaluate(evaluation, ops, count), size_of_variable(die));
}

/* A scope's own variables come before those of the scopes within it. */
static void visit_scope(const struct scope_walk *walk, const char *function, Dwarf_Die *scope,
			unsigned int depth)
{
	Dwarf_Die die, inner;
	bool has_inner = false;

	if (depth == MAX_NESTING || dwarf_child(scope, &die))
		return;
	if (dwarf_tag(scope) != DW_TAG_lexical_block)
		function = name_of(scope) ?: function;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
			visit_variable(walk, function, &die);
		} else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
			   dwarf_haspc(&die, walk->evaluation.frame->address) > 0) {
			inner = die;
			has_inner = true;
		}
	} while (!dwarf_siblingof(&die, &die));
	if (has_inner)
		visit_scope(walk, function, &inner, depth + 1);
}

void visit_locals(const struct stack_copy *stack, const struct live_frame *frame,
		  struct debug_search *search, local_fn found, void *context)
{
	Dwarf_Die *function = binary_function_entry(frame->binary, search, frame->address);
	struct scope_walk walk = { { stack, frame }, found, context };
	Dwarf_Op *ops = NULL;
	struct place base;
	size_t count;

	if (!function)
		return;
	count = expression_at(function, DW_AT_frame_base, frame->address, &ops);
	base = evaluate(&walk.evaluation, ops, count);
	walk.evaluation.frame_base = base.kind ? base.word : 0;
	visit_scope(&walk, "", function, 0);
}
