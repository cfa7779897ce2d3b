/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the placing of probes needs to know of machine code. */
#ifndef ARCH_DISASSEMBLY_H
#define ARCH_DISASSEMBLY_H

#include "arch/machine.h"

/* The file that a function lies in, for following its calls through the PLT and the GOT. */
struct code_source {
	const void *file;
	/* From @address to the end of its segment; empty if there is no code there. */
	struct machine_code (*code_at)(const void *file, u64 address);
	/* The name of the function whose address the loader stores at @slot, or NULL. */
	const char *(*import_at)(const void *file, u64 slot);
};

/* Where a call or a jump goes. Through the PLT or the GOT, only the name is known. */
struct transfer {
	bool is_call;
	u64 address;
	const char *import;
	u64 jump_at; /* the address of the instruction, if that is a jump with no condition */
};

/* What a pass over one function's instructions found. */
struct function_summary {
	u64 start;
	bool is_whole; /* its extent is known, every instruction understood, and every return can be probed */
	VEC(u64) returns; /* the addresses of its return instructions */
	VEC(struct transfer) transfers; /* its calls, and its jumps to other functions */
	VEC(u64) inner_targets; /* of its jumps within itself */
	VEC(u64) constants; /* that it loads, and that may be addresses */
	bool has_computed_jump, has_computed_call;
	bool has_computed_exit; /* such a jump that is known to go through no table */
	bool has_effects; /* it stores, or changes its first argument or the stack pointer */
	bool signs_return;
	u64 first_inner_target; /* the lowest address after its entry that it jumps to */
};

/* @extent is zeroed if it is not known. */
void summarize_function(const struct code_source *source, struct extent extent,
			struct function_summary *summary);

static inline void note_inner_jump(struct function_summary *summary, u64 target)
{
	vec_push(&summary->inner_targets, target);
	if (target > summary->start)
		summary->first_inner_target = min(summary->first_inner_target, target);
}

static inline void function_summary_free(struct function_summary *summary)
{
	vec_free(&summary->returns);
	vec_free(&summary->transfers);
	vec_free(&summary->inner_targets);
	vec_free(&summary->constants);
}

/* The call that returns to @address. Zeroed unless its target is fixed, or is in the GOT. */
struct transfer call_before(const struct code_source *source, u64 address);

/*
 * The address of the first instruction that uprobes emulate, if those before it
 * change no argument and not the stack pointer. Otherwise that of @code itself.
 */
u64 first_emulated(struct machine_code code);

/* Whether @code begins with the nop that memtrace/annotate.h leaves for a probe. */
bool starts_with_nop(struct machine_code code);

typedef void (*jump_target_fn)(void *context, u64 target);

/* Call @found for each address from @lowest to @highest that a long jump in @code might go to. */
void find_long_jumps(struct machine_code code, u64 lowest, u64 highest, jump_target_fn found,
		     void *context);
/* The same for near calls. Returns whether @code might also call through a pointer. */
bool find_calls(struct machine_code code, jump_target_fn found, void *context);

#endif
