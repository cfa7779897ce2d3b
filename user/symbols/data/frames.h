/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The frames of a copied stack with all their registers, and the variables in them. The rows that
 * calls are walked by know too few registers for this, so it goes by libdw.
 */
#ifndef SYMBOLS_DATA_FRAMES_H
#define SYMBOLS_DATA_FRAMES_H

#include "arch/threads.h"
#include "symbols/lines.h"

struct stack_copy {
	u64 address;
	word_vector words;
};

struct live_frame {
	struct binary *binary; /* NULL for code with no file */
	u64 address; /* in that, of the instruction that it is at */
	u64 registers[NR_DWARF_REGISTERS];
	bool has_all_registers; /* it is not in a call, which leaves it only the callee-saved ones */
	u64 end; /* its caller's stack pointer; 0 if that is not known */
};

/* 0 outside the copy. */
static inline u64 stack_copy_word(const struct stack_copy *stack, u64 address)
{
	u64 index = (address - stack->address) / sizeof(u64);

	return index < stack->words.count ? stack->words.at[index] : 0;
}

static inline bool frame_has_register(const struct live_frame *frame, unsigned int number)
{
	return number < DWARF_PC &&
	       (frame->has_all_registers || number == DWARF_SP || is_callee_saved(number));
}

/* expressions.c */
struct evaluation {
	const struct stack_copy *stack;
	const struct live_frame *frame;
	u64 frame_base;
};

struct place {
	enum { PLACE_UNKNOWN, PLACE_MEMORY, PLACE_VALUE } kind;
	u64 word; /* the address, or the value */
};

/* For an expression that has no pieces. */
struct place evaluate(const struct evaluation *evaluation, const Dwarf_Op *ops, size_t count);

/* unwinding.c */
enum unwound { UNWOUND_CALLER, UNWOUND_OUTERMOST, UNWOUND_NOTHING };

/* Sets the end of @frame, and the registers of @caller. */
enum unwound unwind_frame(const struct stack_copy *stack, struct live_frame *frame,
			  struct live_frame *caller);

/* locals.c */
typedef void (*local_fn)(void *context, const char *function, const char *name, u64 word);

/* Call @found with each word of each variable that is in scope. The names belong to the binary. */
void visit_locals(const struct stack_copy *stack, const struct live_frame *frame,
		  struct debug_search *search, local_fn found, void *context);

#endif
