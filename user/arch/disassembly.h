/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the placing of probes needs to know of x86-64 code. */
#ifndef ARCH_X86_DISASSEMBLY_H
#define ARCH_X86_DISASSEMBLY_H

#include "symbols/binary.h"
#include "symbols/cfi.h"

/* Where a call or a jump goes. Through the PLT or the GOT, only the name is known. */
struct transfer {
	bool is_call;
	u64 address;
	const char *import;
};

/* What a pass over one function's instructions found. */
struct function_summary {
	u64 start;
	bool is_whole; /* its extent is known, and every instruction was understood */
	VEC(u64) returns;
	VEC(struct transfer) transfers; /* its calls, and its jumps to other functions */
	bool has_computed_jump, has_computed_call;
	bool has_effects; /* it stores, or changes its first argument or the stack pointer */
	u64 first_inner_target; /* the lowest address after its entry that it jumps to */
};

void summarize_function(struct binary *binary, const struct unwind_table *table, u64 address,
			struct function_summary *summary);
void function_summary_free(struct function_summary *summary);

/*
 * The first instruction from @entry on that the kernel emulates, if those
 * before it change no argument and not the stack pointer. Otherwise @entry.
 */
u64 first_emulated(const struct binary *binary, u64 entry);

/* Call @found for each address from @start to @end that any long jump might go to. */
void find_long_jumps(const struct binary *binary, u64 start, u64 end,
		     void (*found)(void *context, u64 target), void *context);

#endif
